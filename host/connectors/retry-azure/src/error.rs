//! What this crate can fail with.

use retry_runtime::{Classify, ErrorClass};
use std::fmt;

/// A setting or a value is wrong, or a call to Azure failed. The message names the cause and the
/// fix, and holds no key or signature.
///
/// Its [class](Classify) is transient if Azure was busy or could not be reached, and otherwise
/// permanent.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    class: ErrorClass,
}

impl Error {
    pub(crate) fn new(class: ErrorClass, message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), class }
    }

    pub(crate) fn permanent(message: impl fmt::Display) -> Self {
        Self::new(ErrorClass::Permanent, message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl Classify for Error {
    fn classify(&self) -> ErrorClass {
        self.class
    }
}

retry_runtime::register_classify!(Error);
