//! A circuit breaker: its settings, its clock and its reports. `machine` has the rules.

pub(crate) mod machine;
pub(crate) mod state;
mod sync;

use crate::policy::interval::LONGEST;
use crate::wait::platform::Instant;
use machine::{Change, Machine, Settings, Ticket};
use state::CircuitState;
use std::borrow::Cow;
use std::panic::Location;
use std::time::Duration;
use std::{fmt, mem};

const SMALLEST_WINDOW: u32 = 100;

/// Stops calls to a service that is failing, and lets them through again once it has recovered. It
/// is given to the option `breaker`, or to [`Retries`](crate::Retries::with_breaker).
///
/// It judges the last 100 attempts of all the calls that share it. When too many of them have
/// failed it opens, and calls fail at once with [`CircuitOpen`](crate::CircuitOpen). After a break,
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
    name: Option<Cow<'static, str>>,
    created_at: &'static Location<'static>,
}

impl CircuitBreaker {
    /// A closed breaker. It opens for 5 seconds when half of at least 20 attempts have failed.
    /// Keep it in a `static`, a field or an `Arc`.
    #[track_caller]
    pub const fn new() -> Self {
        let settings = Settings {
            failure_ratio: 0.5,
            minimum_attempts: 20,
            window: SMALLEST_WINDOW,
            break_duration: Duration::from_secs(5),
        };
        Self { machine: Machine::new(settings), name: None, created_at: Location::caller() }
    }

    /// Sets the share of failed attempts at which it opens.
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
        self.machine.settings.failure_ratio = ratio;
        self
    }

    /// Sets how many attempts it must have seen before it may open. With more than 100, it judges
    /// that many.
    ///
    /// # Panics
    ///
    /// If `attempts` is 0. In a `static` that is a compile error.
    #[track_caller]
    pub const fn with_minimum_attempts(mut self, attempts: u32) -> Self {
        assert!(attempts > 0, "the minimum of attempts must be at least 1, such as 20");
        self.machine.settings.minimum_attempts = attempts;
        self.machine.settings.window =
            if attempts > SMALLEST_WINDOW { attempts } else { SMALLEST_WINDOW };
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
        self.machine.settings.break_duration = duration;
        self
    }

    /// Sets the field and the label `breaker` of its events and metrics. Without a name they give
    /// the file and line of [`new`](Self::new).
    pub const fn with_name(mut self, name: &'static str) -> Self {
        // A `const fn` cannot drop the name that this one replaces.
        mem::forget(self.name.replace(Cow::Borrowed(name)));
        self
    }

    /// [`with_name`](Self::with_name), for a name that is made at run time, such as a host's.
    pub fn with_owned_name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(Cow::Owned(name.into()));
        self
    }

    /// Its state now.
    #[must_use]
    pub fn state(&self) -> CircuitState {
        if self.machine.admit_if_closed().is_some() {
            return CircuitState::Closed;
        }
        let (state, change) = self.machine.state(Instant::now());
        self.report(change);
        state
    }

    /// Opens it until [`reset`](Self::reset), with no probe in between.
    pub fn hold_open(&self) {
        self.report(self.machine.hold_open());
    }

    /// Closes it, and forgets every attempt so far.
    pub fn reset(&self) {
        self.report(self.machine.reset());
    }

    /// Asks whether an attempt may run. The ticket is void if it may not.
    #[inline]
    pub(crate) fn admit(&self) -> Ticket {
        self.machine.admit_if_closed().unwrap_or_else(|| self.admit_probe())
    }

    #[cold]
    #[inline(never)]
    fn admit_probe(&self) -> Ticket {
        let (ticket, change) = self.machine.admit(Instant::now());
        self.report(change);
        ticket.unwrap_or_default()
    }

    #[inline]
    pub(crate) fn succeeded(&self, ticket: &mut Ticket) {
        if !self.machine.is_spotless() {
            self.count_success(mem::take(ticket));
        }
    }

    #[cold]
    fn count_success(&self, ticket: Ticket) {
        self.report(self.machine.succeeded(ticket));
    }

    pub(crate) fn failed(&self, ticket: &mut Ticket) {
        if !ticket.is_void() {
            self.report(self.machine.failed(mem::take(ticket), Instant::now()));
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
    #[cfg_attr(
        not(any(feature = "tracing", feature = "metrics")),
        expect(unused_variables, clippy::unused_self)
    )]
    fn entered(&self, state: CircuitState) {
        #[cfg(any(feature = "tracing", feature = "metrics"))]
        let (breaker, name) = (crate::report::scrub::scrubbed(&self.label()), state.name());
        #[cfg(feature = "tracing")]
        if state == CircuitState::Open {
            tracing::warn!(target: "retry_runtime", breaker, state = name, "circuit changed");
        } else {
            tracing::info!(target: "retry_runtime", breaker, state = name, "circuit changed");
        }
        #[cfg(feature = "metrics")]
        metrics::counter!("retry_circuit_changes_total", "breaker" => breaker, "state" => name)
            .increment(1);
    }

    fn label(&self) -> Cow<'_, str> {
        match &self.name {
            Some(name) => Cow::Borrowed(name),
            None => format!("{}:{}", self.created_at.file(), self.created_at.line()).into(),
        }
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
        let Settings { failure_ratio, minimum_attempts, break_duration, .. } =
            &self.machine.settings;
        f.debug_struct("CircuitBreaker")
            .field("name", &self.label())
            .field("state", &self.state())
            .field("failure_ratio", failure_ratio)
            .field("minimum_attempts", minimum_attempts)
            .field("break_duration", break_duration)
            .finish_non_exhaustive()
    }
}
