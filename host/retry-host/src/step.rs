//! Takes the same step for an event as the attributes take for a call.

use crate::Condition;
use crate::fault::Fault;
use crate::report::{self, Subject};
use crate::runtime_private::{Counts, Plan, Reporter, Step, Text};
use retry_runtime::{ErrorClass, RetryPolicy, StopReason};
use std::time::Duration;

/// The retries of one event. They are reported as the host's.
#[derive(Clone, Copy)]
pub(crate) struct EventRetries<'a> {
    pub function: &'a str,
    pub request_id: &'a str,
    pub policy: &'a RetryPolicy,
    pub counts: Counts,
}

impl EventRetries<'_> {
    fn plan(&self, age: Duration) -> Plan<'_, &Self> {
        Plan { policy: self.policy, elapsed: age, ..Plan::new(self) }.with_age_limit()
    }

    pub(crate) fn is_too_old(&self, age: Duration) -> bool {
        self.plan(age).is_overdue()
    }

    pub(crate) fn succeeded(&self) {
        Step(self.counts).succeeded(&self.plan(Duration::ZERO));
    }

    /// The wait before the next attempt and the new counts, or why there is no next attempt.
    pub(crate) fn failed(
        &self,
        age: Duration,
        class: ErrorClass,
        error: &str,
    ) -> Result<(Duration, Counts), Condition> {
        let mut step = Step(self.counts);
        let wait = step.failed(&self.plan(age), class, Text::Plain(error)).map_err(condition)?;
        Ok((wait.duration(), step.0))
    }

    /// [`failed`](Self::failed) for a broker's message. The broker counts every delivery, so a
    /// throttle uses up a retry under any policy. No wait is longer than `longest_wait`, or ends
    /// after the message has reached `age_limit`.
    pub(crate) fn delivery_failed(
        &self,
        age: Duration,
        age_limit: Option<Duration>,
        longest_wait: Duration,
        fault: &Fault,
    ) -> Result<Duration, Condition> {
        let (mut step, mut plan) = (Step(self.counts), self.plan(age));
        plan.deadline = plan.deadline.into_iter().chain(age_limit).min();
        let counted = step.propose(&plan, ErrorClass::Transient, false);
        let mut proposal = step.propose(&plan, fault.class, false).and(counted);
        let mut asked = Duration::ZERO;
        if let Ok(retry) = &mut proposal {
            asked = retry.event::<()>(None).delay();
            if let ErrorClass::RetryAfter(hint) = fault.class {
                asked = asked.max(hint);
            }
            retry.set_delay(asked.min(longest_wait));
        }
        let error = Text::Plain(fault.for_log());
        let wait = step.take(&plan, proposal, error).map_err(condition)?;
        if asked > longest_wait {
            report::wait_cut(self.function, self.request_id, asked);
        }
        Ok(wait.duration())
    }
}

impl Reporter for &EventRetries<'_> {
    fn retrying(self, _: &RetryPolicy, counts: Counts, delay: Duration, error: Text<'_>) {
        let counts = (counts.retries, counts.throttles);
        report::retrying(self.function, self.request_id, counts, delay, &error.to_string());
    }

    fn recovered(self, counts: &Counts) {
        report::recovered(self.function, self.request_id, (counts.retries, counts.throttles));
    }

    fn gave_up(self, _: &RetryPolicy, _: Counts, reason: StopReason, error: Text<'_>) {
        let subject = Subject::event(self.request_id);
        report::gave_up(self.function, subject, 1, condition(reason), &error.to_string());
    }
}

/// Lambda's name for a reason to stop.
fn condition(reason: StopReason) -> Condition {
    match reason {
        StopReason::MaxElapsed => Condition::EventAgeExceeded,
        _ => Condition::RetriesExhausted,
    }
}
