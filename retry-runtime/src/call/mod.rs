//! One call: what follows each attempt, and who is told. Start with `step`.

pub(crate) mod attempt;
pub(crate) mod context;
pub(crate) mod decision;
pub(crate) mod event;
pub(crate) mod hedge;
pub(crate) mod reason;
pub(crate) mod step;
