//! tokio's clock and timer inside a tokio runtime, and a timer thread under any other executor.

use futures_timer::Delay;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};
use tokio::runtime::Handle;
use tokio::time::{Sleep, sleep, sleep_until};

pub use std::time::Instant as RealInstant;
pub use tokio::time::Instant;

pub(crate) fn time_of_day() -> SystemTime {
    SystemTime::now()
}

pub(crate) fn sleep_thread(length: Duration) {
    std::thread::sleep(length);
}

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
            Self::Yielding { yielded: false }
        } else if Handle::try_current().is_ok() {
            Self::Tokio { sleep: sleep(length) }
        } else {
            Self::Thread { delay: Delay::new(length) }
        }
    }

    pub(crate) fn at(end: Instant) -> Self {
        if Handle::try_current().is_ok() {
            Self::Tokio { sleep: sleep_until(end) }
        } else {
            Self::Thread { delay: Delay::new(end - Instant::now()) }
        }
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

/// Keeps the keys of a forked process apart from its parent's.
pub(crate) fn process_salt() -> u64 {
    std::process::id().into()
}
