//! What the options `on_retry`, `next_delay` and `map_err` are told.

use crate::policy::reason::StopReason;
use std::ops::Deref;
use std::time::Duration;

/// A retry that is about to wait, given to the options `on_retry` and `next_delay`.
///
/// ```
/// let mut log = Vec::new();
/// let result: Result<(), &str> = retry_runtime::retrying!(
///     backoff = [std::time::Duration::from_millis(1)],
///     on_retry = |event| log.push(format!("retry {} in {:?}", event.retry_count(), event.delay())),
///     { Err("down") }
/// );
/// assert_eq!((result, log), (Err("down"), vec!["retry 1 in 1ms".to_owned()]));
/// ```
#[derive(Debug)]
pub struct RetryEvent<'a, E> {
    pub(crate) error: Option<&'a E>,
    pub(crate) delay: Duration,
    pub(crate) retry_count: u32,
}

impl<'a, E> RetryEvent<'a, E> {
    /// The error, or `None` after a caught panic, an `Ok` that is [retried](ValueEvent::value), or a test's lost reply or cut.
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

    /// The wait that follows. In `next_delay` it is the policy's wait, with any server's hint.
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

/// The [`RetryEvent`] of a call with `until` or `classify_ok`. It also has the `Ok` value that is retried.
///
/// ```
/// use retry_runtime::fixed_delay_retry;
/// use std::{io, time::Duration};
///
/// struct Job { is_done: bool, ask_again_in: Duration }
///
/// #[fixed_delay_retry(9, "1h", context = ctx, until = |job| job.is_done,
///     next_delay = |event| event.value().map_or(event.delay(), |job| job.ask_again_in))]
/// fn poll() -> io::Result<Job> {
///     Ok(Job { is_done: ctx.retry_count() == 2, ask_again_in: Duration::from_millis(1) })
/// }
///
/// assert!(poll().unwrap().is_done);
/// ```
#[derive(Debug)]
pub struct ValueEvent<'a, T, E> {
    pub(crate) event: RetryEvent<'a, E>,
    pub(crate) value: Option<&'a T>,
}

impl<'a, T, E> ValueEvent<'a, T, E> {
    /// The value that `until` refused or that `classify_ok` gave a class. It is `None` after any other failure.
    #[must_use]
    pub fn value(&self) -> Option<&'a T> {
        self.value
    }
}

impl<'a, T, E> Deref for ValueEvent<'a, T, E> {
    type Target = RetryEvent<'a, E>;

    fn deref(&self) -> &Self::Target {
        &self.event
    }
}

/// The end of a call that has failed, given to the option `map_err`.
///
/// ```
/// use retry_runtime::fixed_delay_retry;
///
/// #[fixed_delay_retry(2, "0", map_err = |error, stop| {
///     format!("{error}: {} after {} retries", stop.reason(), stop.retry_count())
/// })]
/// fn fail() -> Result<(), String> { Err("down".into()) }
///
/// assert_eq!(fail().unwrap_err(), "down: retries_exhausted after 2 retries");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct StopEvent {
    pub(crate) reason: StopReason,
    pub(crate) retry_count: u32,
    pub(crate) elapsed: Duration,
}

impl StopEvent {
    /// Why no retry follows.
    #[must_use]
    pub fn reason(&self) -> StopReason {
        self.reason
    }

    /// The retries that ran, since the last `progress` if there was any. One whose wait was
    /// cancelled is not among them.
    #[must_use]
    pub fn retry_count(&self) -> u32 {
        self.retry_count
    }

    /// The time since the call began.
    #[must_use]
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }
}
