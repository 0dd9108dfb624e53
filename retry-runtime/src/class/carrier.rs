//! A source that holds the class of the error above it.

use super::{Classify, ErrorClass};
use std::error::Error;
use std::fmt;

/// `#[error(transparent)]` and a generic `E` hide an error's type, but not its source. Unlike a
/// mark, this counts as that type would: a class further out comes first.
#[derive(Debug)]
pub(crate) struct Carrier {
    pub class: ErrorClass,
    pub status: Option<u16>,
    /// The error whose message the one above shows. Only its sources follow.
    pub error: Box<dyn Error + Send + Sync>,
}

impl Classify for Carrier {
    fn classify(&self) -> ErrorClass {
        self.class
    }
}

crate::register_classify!(Carrier);

impl fmt::Display for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "HTTP {status}"),
            None => f.write_str("not worth a retry"),
        }
    }
}

impl Error for Carrier {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.error.source()
    }
}
