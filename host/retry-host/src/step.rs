//! Asks the policy what follows an event's failure, as the attributes do for a call.

use crate::Condition;
use crate::fault::Fault;
use crate::report::{self, Subject};
use crate::runtime_private::{Counts, HeldBack, decide, is_too_old, random};
use retry_runtime::{ErrorClass, RetryPolicy, StopReason};
use std::time::Duration;

/// A wait for a guard grows to this, as the waits after throttles do on Lambda.
const LONGEST_GROWN: Duration = Duration::from_secs(300);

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
        let retry = retry.map(|retry| (retry.delay.max(self.wait_for_guard(fault)), retry.counts));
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
        let mut asked =
            retry.map_or(Duration::ZERO, |retry| retry.delay).max(self.wait_for_guard(fault));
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

    /// The least wait after a guard has held the handler's call back.
    ///
    /// Such an attempt ends at once, where the call's own retries would have filled some of the outage.
    /// So the wait triples with each retry that is used, or a few retries would last no time at all.
    fn wait_for_guard(&self, fault: &Fault) -> Duration {
        let wait = fault.held_back.map_or(Duration::ZERO, HeldBack::wait);
        wait.saturating_mul(3u32.saturating_pow(self.counts.retries)).min(LONGEST_GROWN).max(wait)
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
