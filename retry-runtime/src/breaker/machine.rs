//! The breaker's states and the moves between them. It is told the time, and reports nothing.
//!
//! ```text
//! Closed --too many failures--> Open --the break ends--> HalfOpen --a good probe--> Closed
//!                                 ^------------------a bad probe--'
//! ```
//!
//! A success in a closed breaker touches one atomic word. Everything else takes the lock.

use super::state::CircuitState;
use super::sync::{AtomicU64, Mutex, MutexGuard};
use std::collections::VecDeque;
use std::ops::Sub;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError, Weak};
use std::time::Duration;

/// The part of the word that counts successes. It is zero unless the breaker is closed.
const SUCCESSES: u64 = 0xFFFF_FFFF;
/// The bit of the word that is set unless the breaker is closed.
const TRIPPED: u64 = 1 << 32;
/// The rest of the word numbers the periods. One begins at each change of state, and at a reset.
const PERIOD: u64 = 1 << 33;

pub(crate) struct Settings {
    pub failure_ratio: f64,
    pub minimum_attempts: u32,
    /// How many of the latest attempts are judged.
    pub window: u32,
    pub break_duration: Duration,
}

pub(crate) struct Machine<T> {
    pub settings: Settings,
    /// The period, and the successes since its last failure, up to a whole window. The period
    /// changes only under the lock.
    word: AtomicU64,
    phase: Mutex<Phase<T>>,
}

enum Phase<T> {
    /// `attempts` counts up to the latest failure. `failures` has the number of each one that is
    /// still in the window.
    Closed {
        attempts: u64,
        failures: VecDeque<u64>,
    },
    Open {
        since: T,
    },
    HeldOpen,
    HalfOpen {
        probe: Option<(Weak<()>, T)>,
    },
}

/// Permission to run one attempt. It does not borrow the breaker, which may be a field of a
/// `&mut self`.
pub struct Ticket {
    /// The word without its successes. An outcome from an earlier period changes nothing.
    period: u64,
    /// Set if the attempt is a probe. The breaker holds a `Weak` to it, and so can tell when the
    /// probe has been dropped.
    probe: Option<Arc<()>>,
}

impl Ticket {
    /// Stands for a refusal, and for a ticket that has been used. It is of no period, so its outcome
    /// changes nothing. An `Option` would not fit in two registers, and would double what a closed
    /// breaker costs.
    pub(crate) const VOID: Self = Self { period: u64::MAX, probe: None };

    #[inline]
    pub(crate) fn is_void(&self) -> bool {
        self.period == u64::MAX
    }
}

impl Default for Ticket {
    #[inline]
    fn default() -> Self {
        Self::VOID
    }
}

/// The state that the breaker has just entered, if any.
pub(crate) type Change = Option<CircuitState>;

impl<T> Phase<T> {
    const FRESH: Self = Self::Closed { attempts: 0, failures: VecDeque::new() };

    fn state(&self) -> CircuitState {
        match self {
            Self::Closed { .. } => CircuitState::Closed,
            Self::Open { .. } | Self::HeldOpen => CircuitState::Open,
            Self::HalfOpen { .. } => CircuitState::HalfOpen,
        }
    }
}

impl<T: Copy + Sub<Output = Duration>> Machine<T> {
    pub(crate) const fn new(settings: Settings) -> Self {
        Self { settings, word: AtomicU64::new(0), phase: Mutex::new(Phase::FRESH) }
    }

    /// A ticket, if the breaker is closed.
    #[inline]
    pub(crate) fn admit_if_closed(&self) -> Option<Ticket> {
        let period = self.word.load(Relaxed) & !SUCCESSES;
        (period & TRIPPED == 0).then_some(Ticket { period, probe: None })
    }

    /// A ticket, if the breaker is closed or is in need of a probe.
    pub(crate) fn admit(&self, now: T) -> (Option<Ticket>, Change) {
        let mut phase = self.lock();
        let change = self.end_break(&mut phase, now);
        let Phase::HalfOpen { probe } = &mut *phase else {
            return (self.admit_if_closed(), change);
        };
        let is_awaited = probe.as_ref().is_some_and(|(running, since)| {
            running.strong_count() > 0 && now - *since < self.settings.break_duration
        });
        if is_awaited {
            return (None, change);
        }
        let running = Arc::new(());
        *probe = Some((Arc::downgrade(&running), now));
        (Some(Ticket { period: self.word.load(Relaxed), probe: Some(running) }), change)
    }

    pub(crate) fn state(&self, now: T) -> (CircuitState, Change) {
        let mut phase = self.lock();
        let change = self.end_break(&mut phase, now);
        (phase.state(), change)
    }

    /// Whether it is closed with a window of successes alone, so that one more changes nothing.
    /// A healthy breaker is therefore only read, and threads do not contend for it.
    #[inline]
    pub(crate) fn is_spotless(&self) -> bool {
        self.word.load(Relaxed) & SUCCESSES == u64::from(self.settings.window)
    }

    pub(crate) fn succeeded(&self, ticket: Ticket) -> Change {
        if ticket.probe.is_some() {
            return self.probe_succeeded(ticket);
        }
        let (period, window) = (ticket.period, u64::from(self.settings.window));
        let _ = self.word.fetch_update(Relaxed, Relaxed, |word| {
            (word & !SUCCESSES == period && word & SUCCESSES < window).then(|| word + 1)
        });
        None
    }

    /// A probe's success closes the breaker even if a newer probe has replaced it. Otherwise a
    /// server that takes longer than a break to answer could never close the breaker.
    #[cold]
    fn probe_succeeded(&self, Ticket { period, probe: _running }: Ticket) -> Change {
        let mut phase = self.lock();
        (self.word.load(Relaxed) == period).then(|| self.enter(&mut phase, Phase::FRESH))?
    }

    pub(crate) fn failed(&self, Ticket { period, probe: running }: Ticket, now: T) -> Change {
        let mut phase = self.lock();
        if self.word.load(Relaxed) & !SUCCESSES != period {
            return None;
        }
        let opens = match (&mut *phase, &running) {
            (Phase::Closed { attempts, failures }, _) => self.count_failure(attempts, failures),
            (Phase::HalfOpen { probe: Some((latest, _)) }, Some(running)) => {
                latest.as_ptr() == Arc::as_ptr(running)
            }
            _ => false,
        };
        opens.then(|| self.enter(&mut phase, Phase::Open { since: now }))?
    }

    pub(crate) fn hold_open(&self) -> Change {
        self.enter(&mut self.lock(), Phase::HeldOpen)
    }

    pub(crate) fn reset(&self) -> Change {
        self.enter(&mut self.lock(), Phase::FRESH)
    }

    /// Counts a failure, and returns whether there are now enough to open the breaker.
    #[expect(clippy::cast_precision_loss, reason = "both counts are at most a window")]
    fn count_failure(&self, attempts: &mut u64, failures: &mut VecDeque<u64>) -> bool {
        let Settings { failure_ratio, minimum_attempts, window, .. } = self.settings;
        *attempts += (self.word.fetch_and(!SUCCESSES, Relaxed) & SUCCESSES) + 1;
        let judged = (*attempts).min(window.into());
        while failures.front().is_some_and(|oldest| oldest + judged <= *attempts) {
            failures.pop_front();
        }
        failures.push_back(*attempts);
        judged >= minimum_attempts.into() && failures.len() as f64 / judged as f64 >= failure_ratio
    }

    fn end_break(&self, phase: &mut Phase<T>, now: T) -> Change {
        let is_over =
            matches!(phase, Phase::Open { since } if now - *since >= self.settings.break_duration);
        is_over.then(|| self.enter(phase, Phase::HalfOpen { probe: None }))?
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
