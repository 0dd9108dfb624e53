//! The variables in the user's code.

mod rename;
mod walk;

pub(crate) use rename::rename_self;
pub(crate) use walk::{Role, Words};
