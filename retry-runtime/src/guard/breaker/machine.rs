//! The breaker's states and the moves between them. It is told the time, and reports nothing.
//!
//! ```text
//! Closed --too many failures--> Open --the break ends--> HalfOpen --a good probe--> Closed
//!                                 ^------------------a bad probe--'
//! ```
//!
//! A success in a closed breaker touches one atomic word. Everything else takes the lock.

use super::state::{CircuitOpen, CircuitState};
use super::sync::{AtomicU64, Mutex, MutexGuard};
use crate::report::text::quotes;
use std::collections::VecDeque;
use std::ops::{Add, Sub};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, Weak};
use std::time::Duration;

/// The part of the word that counts successes. It is zero unless the breaker is closed.
const SUCCESSES: u64 = 0xFFFF_FFFF;
/// The bit of the word that is set unless the breaker is closed.
const TRIPPED: u64 = 1 << 32;
/// The rest of the word numbers the periods. One begins at each change of state, and at a reset.
const PERIOD: u64 = 1 << 33;

const DEFAULT_RATIO: f64 = 0.5;

/// How long the failures in the window count after the latest of them.
const MEMORY: Duration = Duration::from_secs(600);

/// Failures in a row have not lasted through a pause of this length between two of them.
const PAUSE: Duration = Duration::from_secs(60);

/// The most wordings of a refusal that a half-open breaker keeps.
const MOST_REFUSALS: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    /// Without one it is `DEFAULT_RATIO`, and the last `minimum_attempts` must all have failed too.
    pub failure_ratio: Option<f64>,
    pub minimum_attempts: u32,
    /// How long the failures in a row must have lasted.
    pub minimum_duration: Duration,
    /// How many of the latest attempts are judged.
    pub window: u32,
    pub break_duration: Duration,
}

pub(crate) struct Machine<T> {
    /// The settings that it was built with. A `const fn` cannot reach behind a lock.
    first: Settings,
    reloaded: std::sync::Mutex<Option<Settings>>,
    /// A copy of the window, which a success reads without a lock.
    window: AtomicU32,
    /// The period, and the successes since its last failure, up to a whole window. The period
    /// changes only under the lock.
    word: AtomicU64,
    phase: Mutex<Phase<T>>,
}

enum Phase<T> {
    Closed(Window<T>),
    Open { since: T, length: Duration, room: Room },
    HeldOpen,
    HalfOpen(Trial<T>),
}

struct Window<T> {
    /// The attempts up to the latest failure.
    attempts: u64,
    /// The number of each failure that is still in the window.
    failures: VecDeque<u64>,
    /// When the latest failure came, and for how long from then the server has asked to be left alone.
    latest: Option<(T, Duration)>,
    /// When the failures in a row began, and how many they are.
    in_a_row: Option<(T, u32)>,
}

/// Tells one function from another.
pub(crate) type Caller = (&'static str, &'static str);

/// How many probes may run at once. It lasts until the breaker closes.
///
/// One is enough, unless a probe spawns a call without a `Scope`. The breaker cannot tell that call from
/// any other and refuses it, so the probe fails with a refusal's error, and would do so for ever.
#[derive(Clone, Copy)]
struct Room {
    width: usize,
    /// The probes whose error may have been a refusal's. After the first, the width is for each caller.
    doubts: u32,
}

/// What a failed probe's error has to do with the calls that were refused while it ran.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Echo {
    None,
    /// It has the words of the user's own error for a refusal, which a dead server may cause too.
    Doubtful,
    /// It has the words of `CircuitOpen`, so the probe has not reached the server.
    Certain,
}

struct Trial<T> {
    /// When the break ended.
    since: T,
    room: Room,
    /// Each probe, when it began, and its caller.
    probes: Vec<(Weak<()>, T, Caller)>,
    /// The errors that refused calls have ended with, and when each last did.
    refusals: Vec<(String, T)>,
}

/// The machine's leave for one attempt to run.
#[derive(Clone)]
pub(crate) struct Permit {
    /// The word without its successes. An outcome from an earlier period changes nothing.
    pub period: u64,
    /// Set if the attempt is a probe. The breaker holds a `Weak` to it, and so can tell when the
    /// probe has been dropped.
    pub probe: Option<Arc<()>>,
}

impl<T: Copy> Trial<T> {
    /// When the permit's probe began, unless another has replaced it.
    fn start_of(&self, permit: &Permit) -> Option<T> {
        let own = Arc::as_ptr(permit.probe.as_ref()?);
        self.probes.iter().find(|(probe, ..)| probe.as_ptr() == own).map(|(_, since, _)| *since)
    }
}

/// The state that the breaker has just entered, if any.
pub(crate) type Change = Option<CircuitState>;

impl<T> Phase<T> {
    const FRESH: Self = Self::Closed(Window {
        attempts: 0,
        failures: VecDeque::new(),
        latest: None,
        in_a_row: None,
    });

    fn state(&self) -> CircuitState {
        match self {
            Self::Closed(_) => CircuitState::Closed,
            Self::Open { .. } | Self::HeldOpen => CircuitState::Open,
            Self::HalfOpen(_) => CircuitState::HalfOpen,
        }
    }
}

impl<T: Copy + Ord + Add<Duration, Output = T> + Sub<Output = Duration>> Machine<T> {
    pub(crate) const fn new(settings: Settings) -> Self {
        let (reloaded, window) = (std::sync::Mutex::new(None), AtomicU32::new(settings.window));
        Self {
            first: settings,
            reloaded,
            window,
            word: AtomicU64::new(0),
            phase: Mutex::new(Phase::FRESH),
        }
    }

    /// For the methods that build a breaker.
    pub(crate) const fn first_mut(&mut self) -> &mut Settings {
        &mut self.first
    }

    pub(crate) const fn set_window(&mut self, window: u32) {
        (self.first.window, self.window) = (window, AtomicU32::new(window));
    }

    pub(crate) fn settings(&self) -> Settings {
        self.reloaded.lock().unwrap_or_else(PoisonError::into_inner).unwrap_or(self.first)
    }

    /// A break that has begun keeps its length.
    pub(crate) fn reload(&self, settings: Settings) {
        *self.reloaded.lock().unwrap_or_else(PoisonError::into_inner) = Some(settings);
        self.window.store(settings.window, Relaxed);
    }

    #[inline]
    pub(crate) fn period_if_closed(&self) -> Option<u64> {
        Some(self.word.load(Relaxed) & !SUCCESSES).filter(|period| period & TRIPPED == 0)
    }

    /// A permit, if the breaker is closed.
    pub(crate) fn admit_if_closed(&self) -> Option<Permit> {
        self.period_if_closed().map(|period| Permit { period, probe: None })
    }

    /// A permit, if the breaker is closed or is in need of a probe.
    pub(crate) fn admit(&self, now: T, caller: Caller) -> (Option<Permit>, Change) {
        let mut phase = self.lock();
        let change = self.end_break(&mut phase, now);
        let Phase::HalfOpen(Trial { room, probes, .. }) = &mut *phase else {
            return (self.admit_if_closed(), change);
        };
        probes.retain(|(running, since, _)| {
            running.strong_count() > 0 && now - *since < self.settings().break_duration
        });
        let rivals = probes.iter().filter(|(.., other)| room.doubts == 0 || *other == caller);
        if rivals.count() >= room.width {
            return (None, change);
        }
        let running = Arc::new(());
        probes.push((Arc::downgrade(&running), now, caller));
        (Some(Permit { period: self.word.load(Relaxed), probe: Some(running) }), change)
    }

    /// A permit for an attempt inside a probe of this period, which decides in that probe's place.
    pub(crate) fn join_probe(&self, period: u64) -> Option<Permit> {
        let Phase::HalfOpen(trial) = &*self.lock() else { return None };
        let probe = trial
            .probes
            .iter()
            .find_map(|(probe, ..)| probe.upgrade())
            .or_else(|| Some(Arc::default()));
        (self.word.load(Relaxed) == period).then_some(Permit { period, probe })
    }

    /// Notes the error of a call that it has refused beside a probe.
    pub(crate) fn refused(&self, error: String, now: T) {
        let Phase::HalfOpen(Trial { refusals, .. }) = &mut *self.lock() else { return };
        refusals.retain(|(earlier, _)| *earlier != error);
        refusals.truncate(MOST_REFUSALS - 1);
        refusals.insert(0, (error, now));
    }

    /// Looks at a failed probe's error, and makes room for a call that it may have spawned.
    pub(crate) fn echo(&self, permit: &Permit, error: &str) -> Echo {
        let Phase::HalfOpen(trial) = &mut *self.lock() else { return Echo::None };
        let Some(start) = trial.start_of(permit) else { return Echo::None };
        if !trial.refusals.iter().any(|(refusal, when)| *when >= start && quotes(error, refusal)) {
            return Echo::None;
        }
        if quotes(error, &CircuitOpen.to_string()) {
            trial.room.width += 1;
            return Echo::Certain;
        }
        // A function that spawns itself needs two probes. It gets them after each 16th doubt, and three
        // after each 256th, which adds little to the load on a server that is really dead.
        trial.room.doubts = trial.room.doubts.saturating_add(1);
        trial.room.width = 1 + trial.room.doubts.trailing_zeros() as usize / 4;
        Echo::Doubtful
    }

    pub(crate) fn state(&self, now: T) -> (CircuitState, Change) {
        let mut phase = self.lock();
        let change = self.end_break(&mut phase, now);
        (phase.state(), change)
    }

    /// What is left of the break, if one goes on and will end.
    pub(crate) fn time_to_probe(&self, now: T) -> Option<Duration> {
        let Phase::Open { since, length, .. } = *self.lock() else { return None };
        Some(length.saturating_sub(now.max(since) - since))
    }

    /// Whether it is held open, or its break has not been over for long.
    pub(crate) fn has_tripped_lately(&self, now: T) -> bool {
        match *self.lock() {
            Phase::Closed(_) => false,
            Phase::HeldOpen => true,
            Phase::Open { since, length, .. } => now.max(since) - since < length + MEMORY,
            Phase::HalfOpen(Trial { since, .. }) => now.max(since) - since < MEMORY,
        }
    }

    /// Whether it is closed with a window of successes alone, so that one more changes nothing.
    /// A healthy breaker is therefore only read, and threads do not contend for it.
    #[inline]
    pub(crate) fn is_spotless(&self) -> bool {
        self.word.load(Relaxed) & SUCCESSES >= u64::from(self.window.load(Relaxed))
    }

    pub(crate) fn succeeded(&self, permit: Permit) -> Change {
        if permit.probe.is_some() {
            return self.probe_succeeded(permit);
        }
        let (period, window) = (permit.period, u64::from(self.window.load(Relaxed)));
        let _ = self.word.fetch_update(Relaxed, Relaxed, |word| {
            (word & !SUCCESSES == period && word & SUCCESSES < window).then(|| word + 1)
        });
        None
    }

    /// A probe's success closes the breaker even if a newer probe has replaced it. Otherwise a
    /// server that takes longer than a break to answer could never close the breaker.
    #[cold]
    fn probe_succeeded(&self, Permit { period, probe: _running }: Permit) -> Change {
        let mut phase = self.lock();
        (self.word.load(Relaxed) == period).then(|| self.enter(&mut phase, Phase::FRESH))?
    }

    /// `hint` is how long the server has asked to be left alone.
    pub(crate) fn failed(&self, permit: &Permit, now: T, hint: Duration) -> Change {
        let mut phase = self.lock();
        if self.word.load(Relaxed) & !SUCCESSES != permit.period {
            return None;
        }
        let (hint, room) = match &mut *phase {
            Phase::Closed(window) => {
                (self.count_failure(window, now, hint)?, Room { width: 1, doubts: 0 })
            }
            Phase::HalfOpen(trial) => trial.start_of(permit).map(|_| (hint, trial.room))?,
            _ => return None,
        };
        let length = self.settings().break_duration.max(hint);
        self.enter(&mut phase, Phase::Open { since: now, length, room })
    }

    pub(crate) fn hold_open(&self) -> Change {
        self.enter(&mut self.lock(), Phase::HeldOpen)
    }

    pub(crate) fn is_held_open(&self) -> bool {
        matches!(*self.lock(), Phase::HeldOpen)
    }

    pub(crate) fn reset(&self) -> Change {
        self.enter(&mut self.lock(), Phase::FRESH)
    }

    /// Counts a failure. If there are now enough to open the breaker, gives what is left of the hints.
    #[expect(clippy::cast_precision_loss, reason = "both counts are at most a window")]
    fn count_failure(
        &self,
        recent: &mut Window<T>,
        now: T,
        mut hint: Duration,
    ) -> Option<Duration> {
        let Settings { failure_ratio, minimum_attempts, minimum_duration, window, .. } =
            self.settings();
        let Window { attempts, failures, latest, in_a_row } = recent;
        if let Some((then, earlier_hint)) = *latest {
            let quiet = now.max(then) - then;
            hint = hint.max(earlier_hint.saturating_sub(quiet));
            if quiet > PAUSE.max(minimum_duration) {
                *in_a_row = in_a_row.map(|(_, run)| (now, run));
            }
            if quiet >= MEMORY {
                (*attempts, *failures, *in_a_row) = (0, VecDeque::new(), None);
            }
        }
        *latest = Some((now, hint));
        let successes = self.word.fetch_and(!SUCCESSES, Relaxed) & SUCCESSES;
        *attempts += successes + 1;
        let (since, before) = in_a_row.filter(|_| successes == 0).unwrap_or((now, 0));
        let run = in_a_row.insert((since, before.saturating_add(1))).1;
        let judged = (*attempts).min(window.into());
        while failures.front().is_some_and(|oldest| oldest + judged <= *attempts) {
            failures.pop_front();
        }
        failures.push_back(*attempts);
        let share = failures.len() as f64 / judged as f64;
        let are_too_many = match failure_ratio {
            Some(ratio) => judged >= minimum_attempts.into() && share >= ratio,
            None => run >= minimum_attempts && share >= DEFAULT_RATIO,
        };
        (are_too_many && now.max(since) - since >= minimum_duration).then_some(hint)
    }

    fn end_break(&self, phase: &mut Phase<T>, now: T) -> Change {
        let Phase::Open { since, length, room } = *phase else { return None };
        let trial =
            || Trial { since: since + length, room, probes: Vec::new(), refusals: Vec::new() };
        (now - since >= length).then(|| self.enter(phase, Phase::HalfOpen(trial())))?
    }

    /// Begins a period.
    fn enter(&self, phase: &mut Phase<T>, next: Phase<T>) -> Change {
        let (before, after) = (phase.state(), next.state());
        let period = (self.word.load(Relaxed) & !(PERIOD - 1)).wrapping_add(PERIOD);
        let tripped = if after == CircuitState::Closed { 0 } else { TRIPPED };
        self.word.store(period | tripped, Relaxed);
        *phase = next;
        (before != after).then_some(after)
    }

    fn lock(&self) -> MutexGuard<'_, Phase<T>> {
        self.phase.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
