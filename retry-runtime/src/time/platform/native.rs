//! tokio's clock and timer inside a tokio runtime, and a timer thread under any other executor.
//! Without the feature `tokio`, the timer thread serves everywhere.

use futures_timer::Delay;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

#[cfg(not(feature = "tokio"))]
pub use std::time::Instant;
pub use std::time::Instant as RealInstant;
#[cfg(feature = "tokio")]
pub use tokio::time::Instant;

pub(crate) fn time_of_day() -> SystemTime {
    SystemTime::now()
}

pub(crate) fn sleep_thread(length: Duration) {
    std::thread::sleep(length);
}

#[cfg(feature = "tokio")]
type Sleep = tokio::time::Sleep;
/// `pin_project!` allows no `cfg` on a variant, so the variant stays and is never made.
#[cfg(not(feature = "tokio"))]
type Sleep = std::future::Pending<()>;

pin_project! {
    #[project = Projected]
    pub enum Timer {
        Tokio { #[pin] sleep: Sleep },
        Thread { #[pin] delay: Delay },
        // Through tokio's timer, a zero delay would take a millisecond.
        Yielding { yielded: bool },
    }
}

impl Timer {
    /// A length of zero lets other tasks run once.
    pub(crate) fn after(length: Duration) -> Self {
        if length.is_zero() {
            return Self::Yielding { yielded: false };
        }
        #[cfg(feature = "tokio")]
        if tokio::runtime::Handle::try_current().is_ok() {
            return Self::Tokio { sleep: tokio::time::sleep(length) };
        }
        Self::Thread { delay: Delay::new(length) }
    }

    pub(crate) fn at(end: Instant) -> Self {
        #[cfg(feature = "tokio")]
        if tokio::runtime::Handle::try_current().is_ok() {
            return Self::Tokio { sleep: tokio::time::sleep_until(end) };
        }
        Self::Thread { delay: Delay::new(end - Instant::now()) }
    }
}

impl Future for Timer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        match self.project() {
            Projected::Tokio { sleep } => sleep.poll(context),
            Projected::Thread { delay } => delay.poll(context),
            Projected::Yielding { yielded: true } => Poll::Ready(()),
            Projected::Yielding { yielded } => {
                *yielded = true;
                context.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }
}

/// Whether tokio's runtime has spawned tasks.
#[cfg(feature = "test-util")]
pub(crate) fn has_tasks() -> bool {
    #[cfg(feature = "tokio")]
    return tokio::runtime::Handle::try_current()
        .is_ok_and(|it| it.metrics().num_alive_tasks() > 0);
    #[cfg(not(feature = "tokio"))]
    false
}

#[cfg(feature = "test-util")]
pub(crate) fn spawns_on_other_threads() -> bool {
    #[cfg(feature = "tokio")]
    return tokio::runtime::Handle::try_current()
        .is_ok_and(|it| it.runtime_flavor() != tokio::runtime::RuntimeFlavor::CurrentThread);
    #[cfg(not(feature = "tokio"))]
    false
}

/// Keeps the keys of a forked process apart from its parent's.
pub(crate) fn process_salt() -> u64 {
    std::process::id().into()
}
