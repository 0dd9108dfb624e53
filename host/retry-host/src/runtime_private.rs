//! The host's way into `retry-runtime`'s hidden items. No other file here names them.

use std::error::Error;

pub(crate) use retry_runtime::__private::{
    Counts, HeldBack, Registered, Text, caught, chain_class, class_of_type, decide, is_refusal,
    is_too_old, listen, marked_class, random, redacted, scrubbed,
};

/// An error's message, followed by its causes.
pub(crate) fn with_causes(error: &(dyn Error + 'static)) -> String {
    Text::Display(&error, error.source()).with_causes()
}
