//! What a call has done so far.

use crate::policy::decision::Counts;

/// It is packed, so that a stopwatch and the state of the call's future fit in the word after it.
#[derive(Clone, Copy)]
#[repr(Rust, packed)]
pub(crate) struct Tally {
    retries: u32,
    throttles: u16,
    /// The retry that is counted, but has not run yet.
    pending: Pending,
    /// Whether anything has gone wrong, which is not so of a poll or a hedge.
    has_failed: bool,
}

#[derive(Clone, Copy)]
enum Pending {
    /// The call has not waited for anything yet.
    Never,
    None,
    Retry,
    Throttle,
}

impl Tally {
    pub(crate) const ZERO: Self =
        Self { retries: 0, throttles: 0, pending: Pending::Never, has_failed: false };

    #[inline]
    pub(crate) fn counts(self) -> Counts {
        Counts { retries: self.retries, throttles: self.throttles.into() }
    }

    #[inline]
    pub(super) fn has_retried(self) -> bool {
        !matches!(self.pending, Pending::Never)
    }

    #[inline]
    pub(super) fn has_failed(self) -> bool {
        self.has_failed
    }

    /// Notes that the next attempt no longer starts with the call.
    #[inline]
    pub(super) fn waited(&mut self) {
        if !self.has_retried() {
            self.pending = Pending::None;
        }
    }

    /// Notes an attempt that ran, and did not succeed.
    #[inline]
    pub(super) fn ran(&mut self, is_routine: bool) {
        if self.has_retried() {
            self.pending = Pending::None;
        }
        self.has_failed |= !is_routine;
    }

    #[inline]
    pub(super) fn count(&mut self, counts: Counts, is_throttle: bool) {
        self.retries = counts.retries;
        self.throttles = counts.throttles.try_into().unwrap_or(u16::MAX);
        self.pending = if is_throttle { Pending::Throttle } else { Pending::Retry };
    }

    /// Adds the retries of inner calls, up to the `most` that the policy allows.
    pub(super) fn absorb(&mut self, retries: u32, most: Option<u32>) {
        self.retries = self.retries.saturating_add(retries).min(most.unwrap_or(u32::MAX));
    }

    /// A retry is counted before its wait, so one that never runs is taken back.
    pub(super) fn take_back(&mut self) {
        match self.pending {
            Pending::Never | Pending::None => return,
            Pending::Retry => self.retries -= 1,
            Pending::Throttle => self.throttles -= 1,
        }
        self.pending = Pending::None;
    }
}
