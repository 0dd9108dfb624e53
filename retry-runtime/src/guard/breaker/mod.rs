//! A circuit breaker: its settings, its clock and its reports. `machine` has the rules.

pub(crate) mod machine;
mod slow;
pub(crate) mod state;
mod sync;
#[cfg(test)]
mod threads;

use crate::policy::interval::LONGEST;
#[cfg(feature = "metrics")]
use crate::report::metric;
use crate::report::name::Name;
use crate::report::site::Site;
use crate::report::text::Text;
use crate::scope::frame::{AtBreaker, Heard, Key};
use crate::scope::stack;
use crate::time::platform::Instant;
use machine::{Change, Echo, Machine, Settings};
use slow::{Watch, Watched};
use state::CircuitState;
use std::panic::RefUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, mem};

const SMALLEST_WINDOW: u32 = 100;

/// The breaker's leave for one attempt to run.
pub(crate) struct Permit {
    /// What the attempt shows to the calls inside it.
    pub shown: AtBreaker,
    /// Boxed, so that an attempt under a closed breaker has little to set up.
    rare: Option<Box<Rare>>,
}

#[derive(Default)]
struct Rare {
    probe: Option<Arc<()>>,
    /// Set if the breaker has a slow threshold.
    watch: Option<Watch>,
}

impl Permit {
    /// Whether it is that of a closed breaker without a slow threshold. It then owns no memory.
    #[inline]
    pub(crate) fn is_ordinary(&self) -> bool {
        self.rare.is_none()
    }
}

/// What the end of an attempt says about the server.
#[derive(Clone, Copy)]
pub(crate) enum Health {
    Good,
    /// With the time for which the server has asked to be left alone.
    Bad(Duration),
    Unknown,
}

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
    slow: Watched<machine::Permit>,
    pub(crate) name: Name,
    followers: OnceLock<Arc<dyn Followers>>,
}

/// The breakers of a profile's keys, which are held open and reset with that of the profile.
pub(crate) trait Followers: Send + Sync + RefUnwindSafe {
    fn each(&self, visit: &dyn Fn(&CircuitBreaker));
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
        Self {
            machine: Machine::new(settings),
            slow: Watched::new(),
            name: Name::of_caller(),
            followers: OnceLock::new(),
        }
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
        self.machine.first_mut().failure_ratio = ratio;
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
        self.machine.first_mut().minimum_attempts = attempts;
        self.machine.set_window(if attempts > SMALLEST_WINDOW {
            attempts
        } else {
            SMALLEST_WINDOW
        });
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
        if self.machine.is_held_open() {
            machine.hold_open();
        }
        Self { machine, slow, name: self.name.clone(), followers: OnceLock::new() }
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

    /// Whether it is open or half-open. Unlike `state`, this reports nothing.
    pub(crate) fn is_tripped(&self) -> bool {
        self.machine.period_if_closed().is_none()
    }

    /// Puts a permit in `place`, which is empty, and returns whether the attempt may run.
    #[inline(always)]
    #[expect(clippy::inline_always, reason = "as a call it would be much of a success's cost")]
    pub(crate) fn admit(&self, place: &mut Option<Permit>, site: impl FnOnce() -> Site) -> bool {
        let Some(period) = self.machine.period_if_closed().filter(|_| self.slow.length().is_none())
        else {
            *place = self.admit_under_lock(&site());
            return place.is_some();
        };
        let shown = AtBreaker { key: Key::of(self), period, watch: None };
        mem::forget(place.replace(Permit { shown, rare: None }));
        true
    }

    /// An attempt inside a probe runs as a part of that probe.
    #[cold]
    fn admit_under_lock(&self, site: &Site) -> Option<Permit> {
        self.count_slow();
        let key = Key::of(self);
        let joined = stack::find(|frame| self.machine.join_probe(frame.at_breaker(key)?.period));
        let of_machine = joined.or_else(|| {
            let (permit, change) =
                self.machine.admit(Instant::now(), (site.module, site.function()));
            self.report(change);
            permit
        })?;
        let watch = self.slow.watch(|| of_machine.clone());
        let shown =
            AtBreaker { key, period: of_machine.period, watch: watch.as_ref().map(|it| it.number) };
        Some(Permit { shown, rare: Some(Box::new(Rare { probe: of_machine.probe, watch })) })
    }

    /// Whether one more success would change nothing.
    #[inline]
    pub(crate) fn is_spotless(&self) -> bool {
        self.machine.is_spotless()
    }

    /// An inner call that succeeds in an instant has asked a cache and not the server. It is not
    /// counted, or a cached token would hide each failure of the attempt around it.
    pub(crate) fn succeeded(&self, permit: Permit, heard: &Heard, was_instant: bool) {
        if !was_instant || stack::find(|frame| frame.at_breaker(Key::of(self))).is_none() {
            self.ended(permit, heard, Health::Good, None);
        }
    }

    /// Counts an attempt, unless one inside it has been counted.
    pub(crate) fn ended(
        &self,
        permit: Permit,
        heard: &Heard,
        health: Health,
        error: Option<Text<'_>>,
    ) {
        if heard.told_breaker {
            return;
        }
        let Rare { probe, watch } = permit.rare.map(|rare| *rare).unwrap_or_default();
        let permit = machine::Permit { period: permit.shown.period, probe };
        let was_slow = watch.is_some_and(|watch| !watch.ends_in_time());
        self.count_slow();
        let error = error.filter(|_| permit.probe.is_some()).map(Text::with_causes);
        let echo = error.map_or(Echo::None, |error| self.machine.echo(&permit, &error));
        let change = match (health, echo) {
            // `count_slow` has counted it.
            _ if was_slow => None,
            (Health::Good, Echo::None) => self.machine.succeeded(permit),
            (Health::Bad(hint), Echo::None | Echo::Doubtful) => {
                self.machine.failed(&permit, Instant::now(), hint)
            }
            _ => return,
        };
        self.report(change);
        self.answer_for_outer();
    }

    /// Keeps the attempts around this code from being counted, also as slow ones.
    pub(crate) fn answer_for_outer(&self) {
        stack::each(|frame| {
            if let Some(outer) = frame.at_breaker(Key::of(self)) {
                frame.heard.told_breaker = true;
                outer.watch.into_iter().for_each(|number| self.slow.excuse(number));
            }
        });
    }

    /// Hears the error of a call that it has refused, to know it if a probe fails with it.
    pub(crate) fn refused(&self, error: Text<'_>) {
        if self.state() == CircuitState::HalfOpen {
            self.machine.refused(error.with_causes(), Instant::now());
        }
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
    #[cfg_attr(
        not(any(feature = "tracing", feature = "metrics")),
        expect(unused_variables, clippy::unused_self)
    )]
    fn entered(&self, state: CircuitState) {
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
        let Settings { failure_ratio, minimum_attempts, break_duration, .. } =
            &self.machine.settings();
        f.debug_struct("CircuitBreaker")
            .field("name", &self.name.to_string())
            .field("state", &self.state())
            .field("failure_ratio", failure_ratio)
            .field("minimum_attempts", minimum_attempts)
            .field("break_duration", break_duration)
            .field("slow_threshold", &self.slow.length())
            .finish_non_exhaustive()
    }
}
