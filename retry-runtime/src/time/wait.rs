//! Waiting: between two attempts, and for a time limit.
//!
//! These futures are written out because an `async fn` stores its arguments beside its state,
//! which would make every annotated function's future larger.

use super::platform::{Instant, Timer, sleep_thread};
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

pin_project! {
    /// The future of a [`Wait`], for a field of a future or a stream that you write by hand. It is not `Unpin`.
    ///
    /// ```
    /// use retry_runtime::{ErrorClass, Retries, RetryPolicy, WaitFuture};
    /// use std::{pin::Pin, time::Duration};
    ///
    /// struct Watcher { retries: Retries, wait: Option<Pin<Box<WaitFuture>>> }
    ///
    /// let second = Duration::from_secs(1);
    /// let mut watcher = Watcher { retries: Retries::new(RetryPolicy::fixed_delay(4, second)), wait: None };
    /// # tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(async {
    /// # let start = tokio::time::Instant::now();
    /// let wait = watcher.retries.failed(ErrorClass::Transient, "down").unwrap();
    /// watcher.wait = Some(Box::pin(wait.into_future()));
    /// # watcher.wait.unwrap().await;
    /// # assert_eq!(start.elapsed(), second);
    /// # });
    /// ```
    #[must_use = "a wait takes no time until you `.await` it"]
    pub struct WaitFuture {
        #[pin]
        timer: Timer,
    }
}

impl fmt::Debug for WaitFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitFuture").finish_non_exhaustive()
    }
}

/// The time until the next attempt, from [`Retries::failed`](crate::Retries::failed). Await it, or
/// [`block`](Self::block) on it.
///
/// ```
/// use retry_runtime::{ErrorClass, Retries, RetryPolicy};
/// use std::time::Duration;
///
/// let mut retries = Retries::new(RetryPolicy::fixed_delay(1, Duration::from_millis(1)));
/// let wait = retries.failed(ErrorClass::Transient, "busy").unwrap();
/// assert_eq!(wait.duration(), Duration::from_millis(1));
/// wait.block();
/// ```
#[derive(Debug)]
#[must_use = "a wait takes no time until you `.await` it or call `.block()`"]
pub struct Wait(pub(crate) Duration);

impl Wait {
    /// Its length, for a timer of your own.
    #[must_use]
    pub fn duration(&self) -> Duration {
        self.0
    }

    /// Sleeps the thread.
    ///
    /// # Panics
    ///
    /// On `wasm32-unknown-unknown`, unless the wait is zero.
    pub fn block(self) {
        if self.begin_skipped() || self.0.is_zero() {
            std::thread::yield_now();
        } else {
            sleep_thread(self.0);
        }
    }

    /// Returns whether a test skips this wait, and if so records the wait for that test.
    #[cfg_attr(not(feature = "test-util"), expect(clippy::unused_self))]
    fn begin_skipped(&self) -> bool {
        #[cfg(feature = "test-util")]
        return crate::testing::waits::skips(self.0);
        #[cfg(not(feature = "test-util"))]
        false
    }

    #[inline]
    pub(crate) fn are_skipped() -> bool {
        #[cfg(feature = "test-util")]
        return crate::testing::waits::is_skipping();
        #[cfg(not(feature = "test-util"))]
        false
    }

    /// The time that a call has to add to its clock because a test skips this wait.
    #[inline]
    pub(crate) fn skipped(&self) -> Duration {
        if Self::are_skipped() { self.0 } else { Duration::ZERO }
    }
}

impl IntoFuture for Wait {
    type Output = ();
    type IntoFuture = WaitFuture;

    fn into_future(self) -> WaitFuture {
        WaitFuture {
            timer: Timer::after(if self.begin_skipped() { Duration::ZERO } else { self.0 }),
        }
    }
}

impl Future for WaitFuture {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.project().timer.poll(context)
    }
}

pin_project! {
    /// Wakes a task at a time that may move. It makes its timer only once there is a time.
    #[derive(Default)]
    pub(crate) struct Alarm {
        #[pin]
        timer: Option<Timer>,
        set_for: Option<Instant>,
    }
}

impl Alarm {
    /// Is ready once `end` has passed. Until then it has the task woken at `end`, or at `sooner`.
    pub(crate) fn poll(
        self: Pin<&mut Self>,
        end: Option<Instant>,
        sooner: Option<Instant>,
        context: &mut Context<'_>,
    ) -> Poll<()> {
        let Some(time) = end.into_iter().chain(sooner).min() else { return Poll::Pending };
        // The clock is read directly, because an attempt that uses up tokio's budget for the task
        // would keep the timer from firing.
        let (mut this, now) = (self.project(), Instant::now());
        if end.is_some_and(|end| now >= end) {
            return Poll::Ready(());
        }
        // A timer that is too early can stay: it costs one more poll, and is then set again.
        if this.set_for.is_none_or(|set_for| set_for > time || set_for <= now) {
            this.timer.set(Some(Timer::at(time)));
            *this.set_for = Some(time);
        }
        if this.timer.as_pin_mut().is_some_and(|timer| timer.poll(context).is_ready()) {
            *this.set_for = None;
            context.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

pin_project! {
    pub struct Cancellable<W, F> {
        #[pin]
        cancel: F,
        #[pin]
        wait: W,
    }
}

/// Whether `cancel` finishes without having to wait.
pub fn has_fired(cancel: impl IntoFuture) -> bool {
    pin!(cancel.into_future()).poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

/// Waits, and tells whether `cancel` finished first. If both are ready at once, `cancel` wins.
pub fn cancellable<W: IntoFuture, F: IntoFuture>(
    wait: W,
    cancel: F,
) -> Cancellable<W::IntoFuture, F::IntoFuture> {
    Cancellable { cancel: cancel.into_future(), wait: wait.into_future() }
}

impl<W: Future<Output = ()>, F: Future> Future for Cancellable<W, F> {
    type Output = bool;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<bool> {
        let this = self.project();
        if this.cancel.poll(context).is_ready() {
            return Poll::Ready(true);
        }
        this.wait.poll(context).map(|()| false)
    }
}
