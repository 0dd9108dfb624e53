//! The class of each status code.

use crate::class::ErrorClass;
use std::time::Duration;

pub(crate) fn class(status: u16, hint: Option<Duration>) -> ErrorClass {
    let unhinted = match status {
        // The server lacks the method or the HTTP version, and will lack it next time too.
        501 | 505 => return ErrorClass::Permanent,
        // A hint is how a server says that "too large" holds only for now.
        413 => ErrorClass::Permanent,
        429 => ErrorClass::Throttled,
        408 | 425 | 500..=599 => ErrorClass::Transient,
        _ => return ErrorClass::Permanent,
    };
    hint.map_or(unhinted, ErrorClass::RetryAfter)
}
