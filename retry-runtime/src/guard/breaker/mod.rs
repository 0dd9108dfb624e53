//! A circuit breaker: its settings, its clock and its reports. `machine` has the rules.

pub(crate) mod machine;
mod permit;
mod slow;
pub(crate) mod state;
mod sync;
#[cfg(test)]
mod threads;

use crate::policy::interval::LONGEST;
use crate::report::name::Name;
#[cfg(feature = "metrics")]
use crate::report::{gauge::Part, metric};
use crate::time::platform::Instant;
use machine::{Change, Machine, Settings};
pub(crate) use permit::{Health, Permit};
use slow::Watched;
use state::CircuitState;
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

const SMALLEST_WINDOW: u32 = 100;

/// Stops calls to a service that is failing, and lets them through again once it has recovered. It
/// is given to the option `breaker`, or to [`Retries`](crate::Retries::with_breaker).
///
/// It judges the attempts of all the calls that share it. When half of the last 100 have failed, and
/// all of the last 20, it opens. Calls then fail at once with [`CircuitOpen`](crate::CircuitOpen). After a break,
/// one attempt runs as a probe. A good probe closes the breaker, and a bad one begins another break.
///
/// A [permanent](crate::ErrorClass::Permanent) error is no failure here, because the server
/// answered.
///
/// ```
/// use retry_runtime::{CircuitBreaker, CircuitState, fixed_delay_retry};
/// use std::io;
///
/// static BREAKER: CircuitBreaker = CircuitBreaker::new().with_minimum_attempts(3);
///
/// #[fixed_delay_retry(9, "0", breaker = &BREAKER)]
/// fn call() -> io::Result<()> { Err(io::Error::other("down")) }
///
/// assert_eq!(call().unwrap_err().to_string(), "down"); // after three attempts
/// assert_eq!(BREAKER.state(), CircuitState::Open);
/// assert_eq!(call().unwrap_err().to_string(), "the circuit breaker is open");
/// ```
#[must_use]
pub struct CircuitBreaker {
    machine: Machine<Instant>,
    slow: Watched<machine::Permit>,
    pub(crate) name: Name,
    followers: OnceLock<Arc<dyn Followers>>,
    #[cfg(feature = "metrics")]
    gauge: Part,
}

/// The breakers of a profile's keys, which are held open and reset with that of the profile.
pub(crate) trait Followers: Send + Sync + RefUnwindSafe {
    fn each(&self, visit: &dyn Fn(&CircuitBreaker));
}

impl CircuitBreaker {
    /// A closed breaker, whose break lasts 5 seconds. Keep it in a `static`, a field or an `Arc`.
    #[track_caller]
    pub const fn new() -> Self {
        let settings = Settings {
            failure_ratio: None,
            minimum_attempts: 20,
            minimum_duration: Duration::ZERO,
            window: SMALLEST_WINDOW,
            break_duration: Duration::from_secs(5),
        };
        Self {
            machine: Machine::new(settings),
            slow: Watched::new(),
            name: Name::of_caller(),
            followers: OnceLock::new(),
            #[cfg(feature = "metrics")]
            gauge: Part::new(),
        }
    }

    /// Makes it open when this share of the last 100 attempts has failed, even if some still succeed.
    ///
    /// # Panics
    ///
    /// Unless `ratio` is above 0 and at most 1. In a `static` that is a compile error.
    #[track_caller]
    pub const fn with_failure_ratio(mut self, ratio: f64) -> Self {
        assert!(
            ratio > 0.0 && ratio <= 1.0,
            "the failure ratio must be above 0 and at most 1, such as 0.5 for half of the attempts"
        );
        self.machine.first_mut().failure_ratio = Some(ratio);
        self
    }

    /// Sets how many attempts in a row must fail before it opens. Beside a
    /// [ratio](Self::with_failure_ratio), it need only have seen that many. With more than 100, it judges
    /// that many.
    ///
    /// # Panics
    ///
    /// If `attempts` is 0. In a `static` that is a compile error.
    #[track_caller]
    pub const fn with_minimum_attempts(mut self, attempts: u32) -> Self {
        assert!(attempts > 0, "the minimum of attempts must be at least 1, such as 20");
        self.machine.first_mut().minimum_attempts = attempts;
        self.machine.set_window(if attempts > SMALLEST_WINDOW {
            attempts
        } else {
            SMALLEST_WINDOW
        });
        self
    }

    /// Keeps it closed until the failures in a row have lasted this long, so that retries can carry the
    /// calls over a short outage. The default is zero.
    ///
    /// # Panics
    ///
    /// If `duration` is over 365 days. In a `static` that is a compile error.
    #[track_caller]
    pub const fn with_minimum_duration(mut self, duration: Duration) -> Self {
        assert!(
            LONGEST.checked_sub(duration).is_some(),
            "the minimum duration must be at most 365 days, such as 10 seconds"
        );
        self.machine.first_mut().minimum_duration = duration;
        self
    }

    /// Sets how long it stays open before a probe runs. A probe that is silent for this long is
    /// followed by another.
    ///
    /// # Panics
    ///
    /// If `duration` is zero or over 365 days. In a `static` that is a compile error.
    #[track_caller]
    pub const fn with_break_duration(mut self, duration: Duration) -> Self {
        assert!(
            !duration.is_zero() && LONGEST.checked_sub(duration).is_some(),
            "the break must be above zero and at most 365 days, such as 5 seconds; `hold_open` keeps a breaker open"
        );
        self.machine.first_mut().break_duration = duration;
        self
    }

    /// Makes a failure of every attempt that lasts longer than `length`, whether it then succeeds,
    /// is dropped or never ends. Its call is not affected. Each attempt then takes a lock.
    ///
    /// # Panics
    ///
    /// If `length` is zero or over 365 days. In a `static` that is a compile error.
    #[track_caller]
    pub const fn with_slow_threshold(mut self, length: Duration) -> Self {
        assert!(
            !length.is_zero() && LONGEST.checked_sub(length).is_some(),
            "the slow threshold must be above zero and at most 365 days, such as 10 seconds"
        );
        self.slow.set_length(length);
        self
    }

    /// Sets the field and the label `breaker` of its events and metrics. Without a name they give
    /// the file and line of [`new`](Self::new).
    pub const fn with_name(mut self, name: &'static str) -> Self {
        self.name.set(name);
        self
    }

    /// [`with_name`](Self::with_name), for a name that is made at run time, such as a host's.
    pub fn with_owned_name(mut self, name: impl Into<String>) -> Self {
        self.name.set_owned(name.into());
        self
    }

    /// Its state now.
    #[must_use]
    pub fn state(&self) -> CircuitState {
        self.count_slow();
        if self.machine.period_if_closed().is_some() {
            return CircuitState::Closed;
        }
        let (state, change) = self.machine.state(Instant::now());
        self.report(change);
        state
    }

    /// Opens it until [`reset`](Self::reset), with no probe in between. If it is a profile's, the
    /// breakers of that profile's keys are held open too.
    pub fn hold_open(&self) {
        self.report(self.with_followers(Machine::hold_open));
    }

    /// Closes it, and forgets every attempt so far. If it is a profile's, so do those of the keys.
    pub fn reset(&self) {
        self.report(self.with_followers(Machine::reset));
    }

    /// The followers' changes are not reported: there may be thousands, all under the same name.
    fn with_followers(&self, change: fn(&Machine<Instant>) -> Change) -> Change {
        let own = change(&self.machine);
        own.inspect(|_| self.set_gauge());
        if let Some(followers) = self.followers.get() {
            followers.each(&|follower| _ = follower.with_followers(change));
        }
        own
    }

    pub(crate) fn lead(&self, followers: Arc<dyn Followers>) {
        let _ = self.followers.set(followers);
    }

    /// A follower: it has the same settings and has seen nothing, but is held open if this one is.
    pub(crate) fn fresh(&self) -> Self {
        let (machine, slow) = (Machine::new(self.machine.settings()), Watched::new());
        slow.take_length_of(&self.slow);
        let follower = Self {
            machine,
            slow,
            name: self.name.clone(),
            followers: OnceLock::new(),
            #[cfg(feature = "metrics")]
            gauge: self.gauge.sibling(),
        };
        if self.machine.is_held_open() {
            follower.with_followers(Machine::hold_open);
        }
        follower
    }

    /// Takes the settings of `newer`, and keeps its state.
    pub(crate) fn reload(&self, newer: &Self) {
        self.machine.reload(newer.machine.settings());
        self.slow.take_length_of(&newer.slow);
    }

    #[cfg(feature = "serde")]
    pub(crate) fn settings(&self) -> (Settings, Option<Duration>) {
        (self.machine.settings(), self.slow.length())
    }

    /// Whether it knows of a server that may still be down. Unlike `state`, this reports nothing.
    pub(crate) fn has_tripped_lately(&self) -> bool {
        self.machine.has_tripped_lately(Instant::now())
    }

    pub(crate) fn time_to_probe(&self) -> Option<Duration> {
        self.machine.time_to_probe(Instant::now())
    }

    /// How long a call that it has refused should stay away. While another call is the probe, or it is
    /// held open, that is the length of a break.
    pub(crate) fn time_to_come_back(&self) -> Duration {
        self.time_to_probe().unwrap_or_else(|| self.machine.settings().break_duration)
    }

    #[cfg_attr(not(feature = "metrics"), expect(clippy::unused_self))]
    fn set_gauge(&self) {
        #[cfg(feature = "metrics")]
        self.gauge.set(
            &metric::CIRCUIT_OPEN,
            metrics::Label::new("breaker", self.name.scrubbed()),
            || self.machine.period_if_closed().is_none().into(),
        );
    }

    fn count_slow(&self) {
        for permit in self.slow.sweep() {
            self.report(self.machine.failed(&permit, Instant::now(), Duration::ZERO));
        }
    }

    /// Runs outside the lock, so a subscriber may ask for the state.
    #[inline]
    fn report(&self, change: Change) {
        if let Some(state) = change {
            self.entered(state);
        }
    }

    #[cold]
    #[cfg_attr(not(any(feature = "tracing", feature = "metrics")), expect(unused_variables))]
    fn entered(&self, state: CircuitState) {
        self.set_gauge();
        #[cfg(any(feature = "tracing", feature = "metrics"))]
        let (breaker, name) = (self.name.scrubbed(), state.name());
        #[cfg(feature = "tracing")]
        if state == CircuitState::Open {
            tracing::warn!(target: "retry_runtime", breaker, state = name, "circuit changed");
        } else {
            tracing::info!(target: "retry_runtime", breaker, state = name, "circuit changed");
        }
        #[cfg(feature = "metrics")]
        metric::count(&metric::CIRCUIT_CHANGES.counter(vec![
            metrics::Label::new("breaker", breaker),
            metrics::Label::new("state", name),
        ]));
    }
}

impl Default for CircuitBreaker {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for CircuitBreaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { failure_ratio, minimum_attempts, minimum_duration, break_duration, .. } =
            &self.machine.settings();
        f.debug_struct("CircuitBreaker")
            .field("name", &self.name.to_string())
            .field("state", &self.state())
            .field("failure_ratio", failure_ratio)
            .field("minimum_attempts", minimum_attempts)
            .field("minimum_duration", minimum_duration)
            .field("break_duration", break_duration)
            .field("slow_threshold", &self.slow.length())
            .finish_non_exhaustive()
    }
}
