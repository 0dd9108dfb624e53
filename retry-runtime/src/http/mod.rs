//! What HTTP says about retrying.

pub(crate) mod hint;
pub(crate) mod status;
