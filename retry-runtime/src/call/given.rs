//! What a call gives the options that step in after a failure.

use super::backoff::Backoff;
use super::event::{RetryEvent, StopEvent};
use super::failure::Failure;
use super::parts::Parts;
use super::plan::Plan;
use super::state::Call;
use super::verdict::{Failed, Stage};
use crate::policy::reason::StopReason;
use crate::time::clock::Clock;
use crate::time::timeout::within;
use std::time::Duration;

impl<P: Parts> Call<P> {
    /// For `backoff`.
    pub fn follow<I>(
        &mut self,
        plan: Plan<'_>,
        backoff: &mut Backoff<I>,
        failure: &mut impl Failed,
    ) {
        self.propose(&plan, failure);
        backoff.follow(failure.verdict());
    }

    /// For a profile or a limiter. Without a time limit nothing ends a wait, so a response need not
    /// hold its connection through it.
    pub fn drop_if_unneeded<E, V>(&self, plan: Plan<'_>, failure: &mut Failure<E, V>) {
        if self.clock.time_left(plan.policy.max_elapsed) == Duration::MAX {
            failure.drop_cause();
        }
    }

    /// For `next_delay`.
    pub fn proposal<'f, E, V>(
        &mut self,
        plan: Plan<'_>,
        failure: &'f mut Failure<E, V>,
    ) -> Option<RetryEvent<'f, E>> {
        self.propose(&plan, failure);
        let Stage::Proposed(retry) = failure.verdict().stage else { return None };
        Some(failure.event(retry.delay, retry.counts.total()))
    }

    /// For `on_retry`.
    pub fn retry<'f, E, V>(
        &mut self,
        plan: Plan<'_>,
        failure: &'f mut Failure<E, V>,
    ) -> Option<RetryEvent<'f, E>> {
        self.count(&plan, failure);
        let Stage::Counted(delay) = failure.verdict().stage else { return None };
        Some(failure.event(delay, self.tally.counts().total()))
    }

    /// Ends the call with the error of `on_retry`, if it had one.
    pub fn abort<E, V>(&mut self, plan: Plan<'_>, failure: &mut Failure<E, V>, error: Option<E>) {
        if let Some(error) = error {
            failure.set_error(error);
            self.stop_late(&plan, failure, Some(StopReason::Permanent));
        }
    }

    /// Runs an async `on_retry`, but not past the deadline.
    pub fn until_deadline<F: Future>(
        &self,
        hook: F,
    ) -> impl Future<Output = Option<F::Output>> + use<P, F> {
        within(self.clock.limit(Duration::MAX, false), hook)
    }

    /// For `map_err`.
    pub fn stop_event<E, V>(&self, failure: &Failure<E, V>) -> StopEvent {
        let retry_count = self.tally.counts().total();
        StopEvent { reason: failure.verdict.reason(), retry_count, elapsed: self.clock.elapsed() }
    }
}
