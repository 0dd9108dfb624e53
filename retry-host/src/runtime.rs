//! The host's way into `retry-runtime`'s hidden items. No other file here names them.

use std::error::Error;

#[cfg(feature = "tracing")]
pub(crate) use retry_runtime::__private::scrubbed;
pub(crate) use retry_runtime::__private::{
    Counts, Plan, Registered, Reporter, Step, Text, caught, chain_class, class_of_type,
    marked_class,
};

/// An error's message, followed by its causes.
pub(crate) fn with_causes(error: &(dyn Error + 'static)) -> String {
    Text::Display(&error, error.source()).with_causes()
}
