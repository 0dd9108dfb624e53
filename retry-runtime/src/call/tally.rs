//! The retries that a call has made so far.

use crate::policy::RetryPolicy;
use crate::policy::decision::{Counts, Retry};

/// It is packed, so that a plain call's stopwatch and the state of its future fit in the word after it.
#[derive(Clone, Copy)]
#[repr(Rust, packed)]
pub(super) struct Tally {
    retries: u32,
    throttles: u16,
    latest: Latest,
    /// Whether anything has gone wrong. A poll or a hedge is routine.
    pub has_failed: bool,
}

/// What was counted last. A retry is counted before its wait, so it may have to be taken back.
#[derive(Clone, Copy)]
enum Latest {
    Nothing,
    PendingRetry,
    PendingThrottle,
    Settled,
}

impl Tally {
    pub(super) const ZERO: Self =
        Self { retries: 0, throttles: 0, latest: Latest::Nothing, has_failed: false };

    #[inline]
    pub(super) fn counts(self) -> Counts {
        Counts { retries: self.retries, throttles: self.throttles.into() }
    }

    #[inline]
    pub(super) fn has_retried(self) -> bool {
        !matches!(self.latest, Latest::Nothing)
    }

    #[inline]
    pub(super) fn may_retry(self, policy: &RetryPolicy) -> bool {
        policy.has_throttle_lane() || !policy.is_used_up_by(self.counts())
    }

    pub(super) fn count(&mut self, retry: &Retry) {
        self.retries = retry.counts.retries;
        self.throttles = retry.counts.throttles.try_into().unwrap_or(u16::MAX);
        self.latest =
            if retry.is_throttle { Latest::PendingThrottle } else { Latest::PendingRetry };
    }

    /// An attempt has run and failed. Its inner calls' retries are added, up to the policy's `most`.
    pub(super) fn ran(&mut self, inner_retries: u32, most: Option<u32>) {
        self.retries = self.retries.saturating_add(inner_retries).min(most.unwrap_or(u32::MAX));
        self.latest = Latest::Settled;
    }

    /// Takes back a retry that is counted, but will never run.
    pub(super) fn take_back(&mut self) {
        match self.latest {
            Latest::Nothing | Latest::Settled => return,
            Latest::PendingRetry => self.retries -= 1,
            Latest::PendingThrottle => self.throttles -= 1,
        }
        self.latest = Latest::Settled;
    }
}
