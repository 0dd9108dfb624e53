//! What generated code and `retry-host` call. Not public API: both pin this crate's exact version.

#![allow(
    missing_docs,
    clippy::missing_errors_doc,
    clippy::missing_panics_doc,
    clippy::must_use_candidate
)]

mod call;
mod constant;
mod hint;
mod outcome;
mod panic;
mod plain;
mod probe;
mod wait;

pub use crate::call::decision::{Counts, decide, is_too_old};
pub use crate::class::mark::marked_class;
pub use crate::policy::delay::random;
pub use crate::{Classify, ErrorClass, RetryContext, RetryPolicy};
pub use call::*;
pub use constant::*;
pub use hint::*;
pub use outcome::*;
pub use panic::*;
pub use plain::*;
pub use probe::*;
pub use wait::*;
