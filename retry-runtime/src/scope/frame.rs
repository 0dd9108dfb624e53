//! What an attempt shows to the calls inside it, and what they tell it.

use super::held_back::HeldBack;
use crate::report::site::Site;
use crate::time::limits::Limits;
use crate::time::platform::Instant;
use std::cell::Cell;
use std::num::NonZero;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// Stands for a block, a function, a breaker or a limiter by its address, or for a profile.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(NonZero<usize>);

impl Key {
    #[inline]
    pub(crate) fn of<T>(subject: &T) -> Self {
        Self(NonNull::from(subject).addr())
    }

    /// One that outlasts a move. They count down from the top, where no `static` is.
    pub(crate) fn unique() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(usize::MAX);
        Self(NonZero::new(NEXT.fetch_sub(1, Relaxed)).unwrap_or(NonZero::<usize>::MAX))
    }
}

/// The families that a call belongs to: that of its block or function, and that of its profile.
pub(crate) type Families = [Option<Key>; 2];

#[derive(Clone, Copy)]
pub(crate) struct Frame {
    /// It is given only when something has to find this frame again.
    pub number: Option<CallNumber>,
    pub families: Families,
    pub limits: Option<Limits>,
    /// The limit of a `Scope`, which outlasts its frame.
    pub scope_end: Option<Instant>,
    pub breaker: Option<AtBreaker>,
    pub limiter: Option<AtLimiter>,
    /// Whether the attempt has used an idempotency key that an earlier one may have sent.
    pub repeats_key: bool,
    pub heard: Heard,
}

/// The breaker that has admitted the attempt.
#[derive(Clone, Copy)]
pub(crate) struct AtBreaker {
    pub key: Key,
    /// The breaker's period. In a half-open one the attempt is a probe, and so are those inside it.
    pub period: u64,
    /// The number under which the breaker watches whether the attempt is slow.
    pub watch: Option<u32>,
}

/// The limiter that has admitted the attempt.
#[derive(Clone, Copy)]
pub(crate) struct AtLimiter {
    pub key: Key,
    /// The number of the seat, which an inner call may borrow.
    pub seat: u64,
    pub turn: TurnUse,
    /// The inner calls on the same limiter that have begun and not ended.
    pub inner_calls: u32,
}

/// What has become of an attempt's turn in the pace, which is good for one request.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TurnUse {
    Unused,
    /// The first inner call has it, and has not waited yet, so it may be a cache.
    Lent,
    /// That call has sent a request. One of the attempt's own would need another turn.
    SpentInside,
    /// The attempt has sent a request of its own.
    Spent,
}

impl AtLimiter {
    /// The attempt waits. If no inner call runs, that is taken for a request of its own. Returns whether
    /// it needs one more turn for that.
    ///
    /// An attempt that `may_have_spawned` an inner call may be waiting for that one to begin.
    pub(crate) fn waits(&mut self, may_have_spawned: bool) -> bool {
        if self.inner_calls > 0 || may_have_spawned && self.turn == TurnUse::Unused {
            return false;
        }
        std::mem::replace(&mut self.turn, TurnUse::Spent) == TurnUse::SpentInside
    }
}

/// What the calls inside an attempt have told it.
#[derive(Clone, Copy)]
pub(crate) struct Heard {
    /// For each of its families, the retries of the inner calls that have not succeeded.
    pub retries: [u32; 2],
    /// The first function that called `no_more_retries`.
    pub stopped_by: Option<&'static Site>,
    /// The first inner function of its family that used an idempotency key.
    pub key_used_by: Option<&'static Site>,
    /// Whether an inner attempt has answered to the breaker in this one's place.
    pub told_breaker: bool,
    /// The latest result that an inner attempt has told the limiter.
    pub told_limiter: Option<Told>,
    /// Set if a guard has held the latest inner call back.
    pub held_back: Option<HeldBack>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Told {
    Success,
    Refusal,
}

impl Heard {
    pub(crate) const NOTHING: Self = Self {
        retries: [0; 2],
        stopped_by: None,
        key_used_by: None,
        told_breaker: false,
        told_limiter: None,
        held_back: None,
    };

    /// The function because of which the attempt must not be repeated.
    pub(crate) fn culprit(&self) -> Option<&'static Site> {
        self.stopped_by.or(self.key_used_by)
    }

    /// Adds another attempt's reasons not to repeat, which hold for the whole call.
    pub(crate) fn add_culprits(&mut self, other: &Self) {
        self.stopped_by = self.stopped_by.or(other.stopped_by);
        self.key_used_by = self.key_used_by.or(other.key_used_by);
    }
}

impl Frame {
    pub(crate) const BLANK: Self = Self {
        number: None,
        families: [None; 2],
        limits: None,
        scope_end: None,
        breaker: None,
        limiter: None,
        repeats_key: false,
        heard: Heard::NOTHING,
    };

    /// The time limit that this frame sets for the calls inside it.
    pub(crate) fn end(&self) -> Option<Instant> {
        self.limits.as_ref().and_then(Limits::end).or(self.scope_end)
    }

    /// The place of `family` among this frame's own, if it is one of them.
    pub(crate) fn index_of(&self, family: Key) -> Option<usize> {
        self.families.iter().position(|own| *own == Some(family))
    }

    pub(crate) fn number(&mut self) -> CallNumber {
        *self.number.get_or_insert_with(CallNumber::new)
    }

    pub(crate) fn at_breaker(&self, key: Key) -> Option<AtBreaker> {
        self.breaker.filter(|breaker| breaker.key == key)
    }

    pub(crate) fn at_limiter(&mut self, key: Key) -> Option<&mut AtLimiter> {
        self.limiter.as_mut().filter(|limiter| limiter.key == key)
    }
}

/// A number that no other call of this process has.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) struct CallNumber(NonZero<u64>);

impl CallNumber {
    /// Each thread takes its numbers from a block of its own, so that threads do not slow each other.
    #[inline]
    pub(crate) fn new() -> Self {
        const BLOCK: u64 = 1 << 20;
        static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);
        thread_local! {
            static NEXT: Cell<u64> = const { Cell::new(0) };
        }
        let mut number = NEXT.get();
        if number.is_multiple_of(BLOCK) {
            number = NEXT_BLOCK.fetch_add(BLOCK, Relaxed);
        }
        NEXT.set(number + 1);
        Self(NonZero::<u64>::MIN.saturating_add(number))
    }
}
