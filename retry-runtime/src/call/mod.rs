//! One call: what follows each attempt, and who is told.

pub(crate) mod budget;
pub(crate) mod context;
pub(crate) mod decision;
pub(crate) mod event;
pub(crate) mod report;
