//! One call: what follows each attempt, and who is told. Start with `step`.

pub(crate) mod attempt;
pub(crate) mod budget;
pub(crate) mod context;
pub(crate) mod decision;
pub(crate) mod event;
pub(crate) mod hedge;
pub(crate) mod level;
pub(crate) mod reason;
pub(crate) mod report;
pub(crate) mod retries;
pub(crate) mod scrub;
pub(crate) mod site;
pub(crate) mod step;
pub(crate) mod text;
