//! The error of an attempt that took too long.

use std::time::Duration;
use std::{fmt, io};

/// An attempt outlasted its `timeout`. The attempt fails with `E::from(TimedOut)`.
///
/// `io::Error`, `Box<dyn Error>` and `anyhow::Error` convert from it already.
///
/// ```
/// use retry_runtime::{TimedOut, fixed_delay_retry};
///
/// enum ApiError { Slow(TimedOut) }
///
/// impl From<TimedOut> for ApiError {
///     fn from(error: TimedOut) -> Self { Self::Slow(error) }
/// }
///
/// #[fixed_delay_retry(4, "1s", timeout = "30s")]
/// async fn call() -> Result<(), ApiError> { Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedOut(pub(crate) Duration);

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the attempt timed out after {:?}", self.0)
    }
}

impl std::error::Error for TimedOut {}

impl From<TimedOut> for io::Error {
    fn from(error: TimedOut) -> Self {
        Self::new(io::ErrorKind::TimedOut, error)
    }
}
