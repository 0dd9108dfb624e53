//! The first stage: reads tokens, and reports what is misspelt or misplaced.

pub(crate) mod attribute;
pub(crate) mod block;
pub(crate) mod expression;
pub(crate) mod function;
pub(crate) mod suggest;
