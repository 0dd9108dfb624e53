//! What follows an attempt that a test has cut, or whose reply it has thrown away.
//!
//! Such an attempt has no error. So the options that need one are passed over, the guards hear nothing,
//! and the call cannot stop. The trial has made sure that a retry may follow.

use super::driver::{Driver, Step};
use super::verdict::Verdict;
use crate::policy::decision::Retry;
use crate::policy::reason::StopReason;
use crate::report::text::Text;
use std::mem;
use std::time::Duration;

impl Driver<'_> {
    pub(super) fn advance_after_fault(
        &mut self,
        verdict: &mut Verdict,
    ) -> Result<Step, StopReason> {
        Ok(match verdict.step {
            None | Some(Step::MakeError | Step::Classify | Step::RetryIf) => Step::Progress,
            Some(Step::Progress) => {
                if let Some(permit) = mem::take(self.permits).limiter {
                    permit.give_back_turn();
                }
                self.count_attempt(verdict);
                Step::Heard
            }
            Some(Step::Heard) => {
                // The trial has seen room for this retry. A call without an error could not stop anyway.
                let unchanged = Retry { counts: self.tally.counts(), ..Retry::default() };
                verdict.retry = self.ask_policy(verdict).unwrap_or(unchanged);
                Step::Backoff
            }
            Some(Step::Backoff) => Step::NextDelay,
            Some(Step::NextDelay | Step::Cancel) => {
                if verdict.retry.delay >= self.time_left() {
                    verdict.retry.delay = Duration::ZERO;
                }
                self.count_retry(verdict, Text::FAULT);
                Step::OnRetry
            }
            // `on_retry` has given it an error to stop with.
            Some(Step::OnRetry) if verdict.is_aborted == Some(true) => {
                return Err(StopReason::Permanent);
            }
            Some(Step::OnRetry) => Step::Wait,
            Some(Step::Wait | Step::Retry) => Step::Retry,
            Some(Step::Stop) => Step::Stop,
        })
    }
}
