//! What `on_retry` is told.

use std::time::Duration;

/// A retry that is about to wait, given to the option `on_retry`.
///
/// ```
/// use retry_runtime::{RetryEvent, fixed_delay_retry};
///
/// fn note(event: &RetryEvent<'_, std::io::Error>) {
///     eprintln!("retry {} in {:?}: {:?}", event.retry_count(), event.delay(), event.error());
/// }
///
/// #[fixed_delay_retry(4, "00:00:10", on_retry = note)]
/// async fn save() -> std::io::Result<()> { Ok(()) }
/// ```
#[derive(Debug)]
pub struct RetryEvent<'a, E> {
    pub(crate) error: Option<&'a E>,
    pub(crate) delay: Duration,
    pub(crate) retry_count: u32,
}

impl<'a, E> RetryEvent<'a, E> {
    /// The error, or `None` after a caught panic or a value that `until` refused.
    ///
    /// ```
    /// #[retry_runtime::fixed_delay_retry(1, "0", on_retry = |event| assert_eq!(event.error(), Some(&7)))]
    /// fn fail() -> Result<(), u8> { Err(7) }
    /// # fail().unwrap_err();
    /// ```
    #[must_use]
    pub fn error(&self) -> Option<&'a E> {
        self.error
    }

    /// The wait that follows.
    ///
    /// ```
    /// #[retry_runtime::fixed_delay_retry(1, "0", on_retry = |event| assert!(event.delay().is_zero()))]
    /// fn fail() -> Result<(), u8> { Err(7) }
    /// # fail().unwrap_err();
    /// ```
    #[must_use]
    pub fn delay(&self) -> Duration {
        self.delay
    }

    /// Which retry follows: 1 for the first. Under
    /// [`RetryPolicy::lambda`](crate::RetryPolicy::lambda) it counts both lanes.
    ///
    /// ```
    /// #[retry_runtime::fixed_delay_retry(1, "0", on_retry = |event| assert_eq!(event.retry_count(), 1))]
    /// fn fail() -> Result<(), u8> { Err(7) }
    /// # fail().unwrap_err();
    /// ```
    #[must_use]
    pub fn retry_count(&self) -> u32 {
        self.retry_count
    }
}
