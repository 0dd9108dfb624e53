//! The second stage: what is to be retried, under which options, and with which variables.

pub(crate) mod attribute;
pub(crate) mod bindings;
pub(crate) mod calls;
pub(crate) mod hazards;
pub(crate) mod instrument;
pub(crate) mod nature;
pub(crate) mod options;
pub(crate) mod parameters;
pub(crate) mod result;
pub(crate) mod shape;
pub(crate) mod shared;
