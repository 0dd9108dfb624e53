//! The variables in the user's code.

mod rename;
mod usage;
mod walk;

pub(crate) use rename::rename_self;
pub(crate) use usage::{ASYNC_TRAIT_SELF, Reach, Role, Use, word};
pub(crate) use walk::Words;
