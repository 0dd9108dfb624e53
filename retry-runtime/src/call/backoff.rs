//! The option `backoff`: delays from an iterator, in place of a policy's.

use super::verdict::Verdict;
use crate::policy::interval::LONGEST;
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
        Backoff { delays: self.into_iter().fuse(), next: Iterator::next, peeked: None, taken: 0 }
    }
}

pub struct Backoff<I> {
    delays: Fuse<I>,
    /// With a bound in its place, a value of another type would be reported at each use.
    next: fn(&mut Fuse<I>) -> Option<Duration>,
    peeked: Option<Duration>,
    taken: u32,
}

impl<I> Backoff<I> {
    fn pull(&mut self) -> Option<Duration> {
        self.peeked.take().or_else(|| (self.next)(&mut self.delays))
    }

    /// Whether no delay is left, so that the coming attempt is the last.
    pub fn is_spent(&mut self) -> bool {
        self.peek().is_none()
    }

    pub(super) fn peek(&mut self) -> Option<Duration> {
        self.peeked = self.pull();
        self.peeked
    }

    /// Gives a proposed retry its delay. The proposal is that of a policy with no limit and no delay,
    /// so it holds only a server's hint. The retries of inner calls use up delays too.
    pub(super) fn follow(&mut self, verdict: &mut Verdict) {
        let retries = verdict.retry.counts.retries;
        let used = retries.saturating_sub(std::mem::replace(&mut self.taken, retries)).max(1);
        match (0..used).try_fold(Duration::ZERO, |_, _| self.pull()) {
            Some(delay) => verdict.retry.delay = verdict.retry.delay.max(delay.min(LONGEST)),
            None => verdict.has_no_delay_left = true,
        }
    }
}
