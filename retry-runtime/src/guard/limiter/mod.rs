//! A limiter: its settings and its way in.
//!
//! | file | has |
//! |---|---|
//! | `permit` | what an attempt holds, and its wait |
//! | `hearing` | what it is told when that ends |
//! | `queue` | the decision when it may start, from the next four |
//! | `line`, `seats` | the attempts that wait, and those that run |
//! | `known`, `pacer` | the rate that was given, and the one that is learnt |
//! | `results`, `trial`, `doom`, `meter`, `pace`, `crowd` | the parts of the pacer |
//! | `duty`, `unwatched` | whether a refusal shows a limit or an outage |
//! | `shared` | the lock, the clock and the reports |

mod crowd;
mod doom;
mod duty;
mod hearing;
pub(crate) mod known;
mod line;
mod meter;
mod pace;
mod pacer;
mod permit;
mod queue;
mod results;
mod seats;
mod shared;
#[cfg(test)]
mod tests;
mod trial;
mod unwatched;

#[cfg(feature = "metrics")]
use crate::report::gauge::Part;
use crate::report::name::Name;
use crate::scope::frame::Key;
pub(crate) use duty::Refusal;
pub(crate) use hearing::Rebuff;
use known::Settings;
pub(crate) use permit::{Door, Permit, TooLate};
pub(crate) use queue::Patience;
use shared::Shared;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
pub(crate) use unwatched::Unwatched;

/// Keeps the attempts of many calls to the rate that their server allows. It is given to a
/// [`RetryProfile`](crate::RetryProfile), or to the option `limiter`.
///
/// It does nothing until the server refuses most calls, as [throttled](crate::ErrorClass::Throttled) or
/// [overloaded](crate::ErrorClass::Overloaded). Then it spaces the attempts at the rate that the server
/// accepts, and follows that up and down. It stops if that does not help, or after a minute without a
/// refusal.
///
/// A call may be dropped while it waits. The wait is no part of a `timeout`, but counts toward a
/// `deadline`. Beside a limiter, a refusal spends no budget and is no failure for a breaker, unless the
/// server has stopped accepting anything.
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
    /// Whether an attempt has succeeded while it was idle. To note the time would slow each success.
    has_succeeded: AtomicBool,
    #[cfg(feature = "metrics")]
    gauge: Part,
}

impl Limiter {
    /// A limiter that knows of no limit yet. Keep it in a `static`, a field or an `Arc`.
    #[track_caller]
    pub const fn new() -> Self {
        let settings = Settings { max_rate: None, burst: 1, max_concurrency: None };
        Self::with(settings, Name::of_caller())
    }

    const fn with(settings: Settings, name: Name) -> Self {
        Self {
            settings,
            name,
            shared: OnceLock::new(),
            has_succeeded: AtomicBool::new(false),
            #[cfg(feature = "metrics")]
            gauge: Part::new(),
        }
    }

    /// Sets a known limit on the attempts that begin in a second. They are spaced evenly, and
    /// refusals may lower the rate further.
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

    /// Lets this many attempts begin at once after a quiet time, under a [known rate](Self::with_max_rate).
    /// The turns that are not used are saved, up to this number. The default is 1.
    ///
    /// ```
    /// # use retry_runtime::Limiter;
    /// // 5,000 an hour, of which 50 may come together.
    /// static LIMITER: Limiter = Limiter::new().with_max_rate(5000.0 / 3600.0).with_burst(50);
    /// ```
    ///
    /// # Panics
    ///
    /// If `attempts` is 0. In a `static` that is a compile error.
    #[track_caller]
    pub const fn with_burst(mut self, attempts: u32) -> Self {
        assert!(attempts > 0, "the burst must be at least 1, such as 50");
        self.settings.burst = attempts;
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

    pub(crate) fn waiting_and_running(&self) -> (usize, usize) {
        let count =
            |shared: &Arc<Shared>| shared.update(|queue, _| (queue.line.len(), queue.seats.used()));
        let (waiting, seated) = self.shared.get().map_or((0, 0), count);
        (waiting, seated + Unwatched::count(Key::of(self)))
    }

    /// One with the same settings, which has seen nothing.
    pub(crate) fn fresh(&self) -> Self {
        Self {
            #[cfg(feature = "metrics")]
            gauge: self.gauge.sibling(),
            ..Self::with(self.settings(), self.name.clone())
        }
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
        self.shared.get_or_init(|| Arc::new(Shared::new(self)))
    }

    /// Whether a success would be no news to it.
    #[inline]
    pub(crate) fn is_at_rest(&self) -> bool {
        self.has_succeeded.load(Relaxed) && self.is_idle()
    }

    /// Where an attempt asks for a permit.
    pub(crate) fn door(&self) -> Door {
        Door { key: Key::of(self), shared: Arc::clone(self.shared()) }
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
            .field("burst", &self.settings().burst)
            .field("max_concurrency", &self.settings().max_concurrency)
            .finish_non_exhaustive()
    }
}
