//! JavaScript's clocks and `setTimeout`, for `wasm32-unknown-unknown`, where std has no clock.

use futures_timer::Delay;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, SystemTime};
use web_time::web::SystemTimeExt;

pub use web_time::{Instant, Instant as RealInstant};

/// `setTimeout` fires at once for a longer delay than this, which is about 25 days.
const LONGEST_TIMEOUT: Duration = Duration::from_millis((1 << 31) - 1);

pub(crate) fn time_of_day() -> SystemTime {
    web_time::SystemTime::now().to_std()
}

pub(crate) fn sleep_thread(length: Duration) {
    panic!(
        "cannot wait {length:?} for a retry, because a thread cannot sleep on wasm; make the retried code async, or its delay zero"
    );
}

pub struct Timer {
    delay: Delay,
    /// The time that remains once `delay` has ended.
    rest: Duration,
}

impl Timer {
    /// A length of zero goes through `setTimeout` too. Waking the task at once would keep
    /// JavaScript's event loop from running.
    pub(crate) fn after(length: Duration) -> Self {
        let first = length.min(LONGEST_TIMEOUT);
        // `Delay` rounds down to a millisecond.
        let delay = Delay::new(first + Duration::from_nanos(999_999));
        Self { delay, rest: length.saturating_sub(first) }
    }

    pub(crate) fn at(end: Instant) -> Self {
        Self::after(end - Instant::now())
    }
}

impl Future for Timer {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        loop {
            ready!(Pin::new(&mut self.delay).poll(context));
            if self.rest.is_zero() {
                return Poll::Ready(());
            }
            *self = Self::after(self.rest);
        }
    }
}

#[cfg(feature = "test-util")]
pub(crate) fn has_tasks() -> bool {
    false
}

#[cfg(feature = "test-util")]
pub(crate) fn spawns_on_other_threads() -> bool {
    false
}

/// std has no source of randomness here, so this stands in for it.
pub(crate) fn process_salt() -> u64 {
    static SALT: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| fastrand::u64(..));
    *SALT
}
