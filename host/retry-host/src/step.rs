//! Asks the policy what follows an event's failure, as the attributes do for a call.

use crate::Condition;
use crate::fault::Fault;
use crate::report::{self, Subject};
use crate::runtime_private::{Counts, decide, is_too_old, random};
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
    pub(crate) fn is_too_old(&self, age: Duration) -> bool {
        is_too_old(self.policy, age)
    }

    pub(crate) fn succeeded(&self) {
        let Counts { retries, throttles } = self.counts;
        if retries > 0 || throttles > 0 {
            report::recovered(self.function, self.request_id, (retries, throttles));
        }
    }

    /// The wait before the next attempt and the new counts, or why there is no next attempt.
    pub(crate) fn failed(
        &self,
        age: Duration,
        fault: &Fault,
    ) -> Result<(Duration, Counts), Condition> {
        let retry = decide(self.policy, self.counts, fault.class, random);
        let retry = retry.map(|retry| (retry.delay.max(fault.least_wait()), retry.counts));
        self.reported(retry, age, None, fault.for_log())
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
        let retry = decide(self.policy, self.counts, fault.class, random).and(decide(
            self.policy,
            self.counts,
            ErrorClass::Transient,
            random,
        ));
        let mut asked = retry.map_or(Duration::ZERO, |retry| retry.delay).max(fault.least_wait());
        if let ErrorClass::RetryAfter(hint) = fault.class {
            asked = asked.max(hint);
        }
        let retry = retry.map(|retry| (asked.min(longest_wait), retry.counts));
        let (wait, _) = self.reported(retry, age, age_limit, fault.for_log())?;
        if asked > longest_wait {
            report::wait_cut(self.function, self.request_id, asked);
        }
        Ok(wait)
    }

    /// Reports the retry, or that there is none. No wait may end after the event has grown too old.
    fn reported(
        &self,
        retry: Result<(Duration, Counts), StopReason>,
        age: Duration,
        age_limit: Option<Duration>,
        error: &str,
    ) -> Result<(Duration, Counts), Condition> {
        let is_late = |end| self.is_too_old(end) || age_limit.is_some_and(|limit| end >= limit);
        let condition = match retry {
            Ok((wait, _)) if is_late(age.saturating_add(wait)) => Condition::EventAgeExceeded,
            Ok((wait, counts)) => {
                let lanes = (counts.retries, counts.throttles);
                report::retrying(self.function, self.request_id, lanes, wait, error);
                return Ok((wait, counts));
            }
            Err(_) => Condition::RetriesExhausted,
        };
        report::gave_up(self.function, Subject::event(self.request_id), 1, condition, error);
        Err(condition)
    }
}
