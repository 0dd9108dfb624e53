//! A user's library, whose errors have classes.

use retry_runtime::{Classify, ErrorClass, register_classify};

#[derive(Debug, thiserror::Error, Classify)]
#[classify(transient)]
pub enum Derived {
    #[error("unavailable")]
    Unavailable,
    #[error("declined")]
    #[classify(permanent)]
    Declined,
}

#[derive(Debug, thiserror::Error)]
#[error("gone")]
pub struct Written;

impl Classify for Written {
    fn classify(&self) -> ErrorClass {
        ErrorClass::Permanent
    }
}

// Nothing calls into this module, so a linker could leave it out.
mod registration {
    super::register_classify!(super::Written);
}
