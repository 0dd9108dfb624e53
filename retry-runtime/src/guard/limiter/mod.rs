//! A limiter: its settings and its way in. `learner` finds the rate, `queue` orders the attempts that
//! wait, and `permit` is what an attempt holds.

mod learner;
mod permit;
pub(crate) mod queue;
mod seats;
pub(crate) mod shared;

use crate::report::name::Name;
use crate::scope::frame::{Heard, Key, Told};
pub(crate) use permit::{Line, Permit, TooLate};
use queue::Settings;
use shared::Shared;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// Keeps the attempts of many calls to the rate that their server allows. It is given to a
/// [`RetryProfile`](crate::RetryProfile), or to the option `limiter`.
///
/// It does nothing until the server [throttles](crate::ErrorClass::Throttled). Then it spaces the
/// attempts evenly, learns the rate and follows it up and down. It stops after a minute without a
/// throttle. A server's hint pauses all attempts, and they go on one by one.
///
/// Attempts wait in order, and a call may be dropped while it waits. The wait is no part of a
/// `timeout`, but counts toward a `deadline`. Beside a limiter, a throttle spends no budget and is no
/// failure for a breaker.
///
/// ```
/// use retry_runtime::{Limiter, fixed_delay_retry};
/// use tokio::time::Instant;
///
/// static LIMITER: Limiter = Limiter::new().with_max_rate(2.0);
///
/// #[fixed_delay_retry(4, "1s", limiter = &LIMITER)]
/// async fn send() -> std::io::Result<()> { Ok(()) }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> std::io::Result<()> {
/// let start = Instant::now();
/// tokio::try_join!(send(), send(), send())?;
/// assert_eq!(start.elapsed().as_secs(), 1);
/// # Ok(()) }
/// ```
#[must_use]
pub struct Limiter {
    /// The settings that it was built with. Once there is a queue, that has them.
    settings: Settings,
    pub(crate) name: Name,
    /// Made when it is first needed. A waiting attempt holds it, and so need not borrow the limiter.
    shared: OnceLock<Arc<Shared>>,
}

impl Limiter {
    /// A limiter that knows of no limit yet. Keep it in a `static`, a field or an `Arc`.
    #[track_caller]
    pub const fn new() -> Self {
        let settings = Settings { max_rate: None, max_concurrency: None };
        Self { settings, name: Name::of_caller(), shared: OnceLock::new() }
    }

    /// Sets a known limit on the attempts that begin in a second. They are spaced evenly, and
    /// throttles may lower the rate further.
    ///
    /// # Panics
    ///
    /// Unless `per_second` is finite and at least one a day. In a `static` that is a compile error.
    #[track_caller]
    pub const fn with_max_rate(mut self, per_second: f64) -> Self {
        assert!(
            Self::is_rate(per_second),
            "the rate must be finite and at least one a day, such as 50.0 for a second"
        );
        self.settings.max_rate = Some(per_second);
        self
    }

    pub(crate) const fn is_rate(per_second: f64) -> bool {
        per_second.is_finite() && per_second >= 1.0 / 86_400.0
    }

    /// Sets a known limit on the attempts that run at once. An attempt lends its place to one call
    /// inside it at a time, so nested calls cannot deadlock.
    ///
    /// # Panics
    ///
    /// If `attempts` is 0. In a `static` that is a compile error.
    #[track_caller]
    pub const fn with_max_concurrency(mut self, attempts: usize) -> Self {
        assert!(attempts > 0, "the concurrency must be at least 1, such as 16");
        self.settings.max_concurrency = Some(attempts);
        self
    }

    /// Sets the field and the label `limiter` of its events and metrics. Without a name they give
    /// that of its profile, or the file and line of [`new`](Self::new).
    pub const fn with_name(mut self, name: &'static str) -> Self {
        self.name.set(name);
        self
    }

    /// The attempts that it lets begin in a second, or `None` while it does not space them.
    #[must_use]
    pub fn rate(&self) -> Option<f64> {
        self.shared
            .get()
            .map_or(self.settings.max_rate, |shared| shared.update(|queue, _| queue.rate()))
    }

    /// One with the same settings, which has seen nothing.
    pub(crate) fn fresh(&self) -> Self {
        Self { settings: self.settings(), name: self.name.clone(), shared: OnceLock::new() }
    }

    pub(crate) fn settings(&self) -> Settings {
        self.shared.get().map_or(self.settings, |shared| shared.update(|queue, _| queue.settings))
    }

    /// Takes the settings of `newer`, and keeps its pace and its line.
    pub(crate) fn reload(&self, newer: &Self) {
        let settings = newer.settings();
        if settings != self.settings() {
            self.shared().update(|queue, now| queue.reload(settings, now));
        }
    }

    /// Whether an attempt may run without a word to it.
    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.shared.get().map_or(self.settings.is_unlimited(), |shared| shared.is_idle())
    }

    fn shared(&self) -> &Arc<Shared> {
        self.shared.get_or_init(|| Arc::new(Shared::new(self.settings, self.name.clone())))
    }

    /// Where an attempt asks for a permit.
    pub(crate) fn line(&self) -> Line {
        Line { key: Key::of(self), shared: Arc::clone(self.shared()) }
    }

    /// Hears of a throttle, and of the time for which the server has asked to be left alone. It does
    /// not count one that the attempt has only passed on from an inner call.
    pub(crate) fn throttled(&self, permit: Option<&Permit>, heard: &Heard, hint: Duration) {
        permit.inspect(|permit| permit.tell_outer(Told::Throttle));
        if heard.told_limiter != Some(Told::Throttle) {
            // An attempt without a permit began before the pacing, whose generations count from 1.
            let generation = permit.map_or(0, |permit| permit.start.generation);
            self.shared().update(|queue, now| queue.throttled(now, generation, hint.as_secs_f64()));
        }
    }

    /// It does not count an attempt whose inner calls have told it of their own results.
    pub(crate) fn succeeded(&self, permit: Option<Box<Permit>>, heard: &Heard) {
        if permit.is_none() && self.is_idle() {
            return;
        }
        permit.as_ref().inspect(|permit| permit.tell_outer(Told::Success));
        if heard.told_limiter.is_none() {
            let was_held_back = permit.as_deref().is_some_and(Permit::was_held_back);
            let began = permit.as_ref().map(|permit| permit.start.time);
            self.shared().update(|queue, now| queue.succeeded(now, was_held_back, began));
        }
        drop(permit);
    }
}

impl Default for Limiter {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limiter")
            .field("name", &self.name.to_string())
            .field("rate", &self.rate())
            .field("max_rate", &self.settings().max_rate)
            .field("max_concurrency", &self.settings().max_concurrency)
            .finish_non_exhaustive()
    }
}
