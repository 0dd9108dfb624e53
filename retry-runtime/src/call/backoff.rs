//! The option `backoff`: delays from an iterator, in place of a policy's.

use super::verdict::{Stage, Verdict};
use crate::policy::decision::Retry;
use crate::policy::interval::LONGEST;
use crate::policy::reason::StopReason;
use std::iter::Fuse;
use std::time::Duration;

#[diagnostic::on_unimplemented(
    message = "`backoff` must give `Duration`s, and a `{Self}` does not",
    label = "write an array, a `Vec` or an iterator of `Duration`s; for one of backon's builders, write `builder.build()`"
)]
pub trait Delays<I> {
    fn backoff(self) -> Backoff<I>;
}

#[diagnostic::do_not_recommend]
impl<T: IntoIterator<Item = Duration>> Delays<T::IntoIter> for T {
    #[inline]
    fn backoff(self) -> Backoff<T::IntoIter> {
        Backoff { delays: self.into_iter().fuse(), nth: Iterator::nth, taken: 0 }
    }
}

pub struct Backoff<I> {
    delays: Fuse<I>,
    /// With a bound in its place, a value of another type would be reported at each use.
    nth: fn(&mut Fuse<I>, usize) -> Option<Duration>,
    taken: u32,
}

impl<I> Backoff<I> {
    /// Gives a proposed retry its delay. The proposal is that of a policy with no limit and no delay,
    /// so it holds only a server's hint. The retries of inner calls use up delays too.
    pub(crate) fn follow(&mut self, verdict: &mut Verdict) {
        let Stage::Proposed(retry) = verdict.stage else { return };
        let passed_over = retry.counts.retries.saturating_sub(self.taken).saturating_sub(1);
        self.taken = retry.counts.retries;
        verdict.stage = match (self.nth)(&mut self.delays, passed_over as usize) {
            Some(delay) => {
                Stage::Proposed(Retry { delay: retry.delay.max(delay.min(LONGEST)), ..retry })
            }
            None => Stage::Stopping(StopReason::RetriesExhausted),
        };
    }
}
