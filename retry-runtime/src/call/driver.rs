//! What follows a failure. Every kind of call comes through here: start with `advance`.
//!
//! The driver cannot call the options' closures itself, because each of them may need `&mut self`,
//! and so may the guards' place. So it goes step by step. It names the option whose answer it wants
//! next, and the caller runs that option if it has it, and then asks for the next step.

use super::tally::Tally;
use super::verdict::{Ending, Verdict};
use crate::guard::budget::RetryBudget;
use crate::guard::{Guards, Outcome, Permits};
use crate::policy::decision::{Counts, Retry, decide};
use crate::policy::reason::StopReason;
use crate::policy::{RetryPolicy, delay};
use crate::report::text::Text;
use crate::report::{Report, Stop};
use crate::scope::frame::{Families, Key};
use crate::scope::held_back::{self, HeldBack};
use crate::scope::outer;
use std::mem;
use std::time::Duration;

/// What the caller is to do next. Most steps are named after an option.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// Make an error for an attempt that was cut or refused.
    MakeError,
    Classify,
    RetryIf,
    Progress,
    /// The guards have heard of the attempt. If another runs beside it, wait for that one first.
    Heard,
    Backoff,
    NextDelay,
    Cancel,
    OnRetry,
    /// Wait. A call that has no reason to stop in a wait may drop the failure, and ask no further.
    Wait,
    /// Run the next attempt.
    Retry,
    /// Return the failure.
    Stop,
}

/// A view of one call, for the length of one step.
pub(super) struct Driver<'a> {
    pub policy: &'a RetryPolicy,
    pub report: Report<'a>,
    pub families: Families,
    pub guards: Guards<'a>,
    pub permits: &'a mut Permits,
    pub tally: &'a mut Tally,
    pub elapsed: Duration,
    /// `Duration::MAX` stands for none.
    pub deadline: Duration,
}

impl Driver<'_> {
    /// Does what lies between the last step and the next.
    fn advance(&mut self, verdict: &mut Verdict, error: Text<'_>) -> Result<Step, StopReason> {
        if verdict.is_fault() {
            return self.advance_after_fault(verdict);
        }
        let Some(last) = verdict.step else { return Ok(Step::MakeError) };
        Ok(match last {
            Step::MakeError => Step::Classify,
            Step::Classify => Step::RetryIf,
            Step::RetryIf => Step::Progress,
            Step::Progress => {
                self.tell_guards(verdict, error);
                Step::Heard
            }
            Step::Heard => {
                verdict.retry = self.ask_policy(verdict)?;
                Step::Backoff
            }
            Step::Backoff => {
                stop_if(verdict.has_no_delay_left, StopReason::RetriesExhausted)?;
                stop_if(verdict.is_not_repeatable(), StopReason::NotRepeatable)?;
                Step::NextDelay
            }
            Step::NextDelay => {
                self.check_wait(verdict.retry.delay)?;
                let is_empty = self.budget_for(verdict).is_some_and(|it| it.available() == 0);
                stop_if(is_empty, StopReason::BudgetEmpty)?;
                // `cancel` is looked at only now, so that a last failure keeps its own reason. If it
                // has kept a hedge from starting, it must not be polled again.
                stop_if(verdict.is_cancelled == Some(true), StopReason::Cancelled)?;
                Step::Cancel
            }
            Step::Cancel => {
                stop_if(verdict.is_cancelled == Some(true), StopReason::Cancelled)?;
                // Another call may have taken the last token since the check.
                let is_paid = self.budget_for(verdict).is_none_or(RetryBudget::spend);
                stop_if(!is_paid, StopReason::BudgetEmpty)?;
                self.count_retry(verdict, error);
                Step::OnRetry
            }
            Step::OnRetry => {
                if let Some(is_aborted) = verdict.is_aborted {
                    stop_if(is_aborted, StopReason::Permanent)?;
                    // The option may have taken so long that the wait no longer fits.
                    self.check_wait(verdict.retry.delay)?;
                    stop_if(verdict.is_not_repeatable(), StopReason::NotRepeatable)?;
                }
                Step::Wait
            }
            Step::Wait => {
                stop_if(verdict.is_cancelled == Some(true), StopReason::Cancelled)?;
                stop_if(verdict.is_too_late, StopReason::MaxElapsed)?;
                // A task that the attempt has spawned may have gone on during the wait.
                stop_if(verdict.is_not_repeatable(), StopReason::NotRepeatable)?;
                Step::Retry
            }
            Step::Retry | Step::Stop => last,
        })
    }

    pub(super) fn next(&mut self, verdict: &mut Verdict, error: Text<'_>) -> Step {
        let step = self.advance(verdict, error).unwrap_or_else(|reason| {
            self.give_up(reason, verdict, error);
            Step::Stop
        });
        verdict.step = Some(step);
        step
    }

    /// Goes on until `goal` or a stop, for a caller that has none of the options on the way.
    pub(super) fn run_to(&mut self, goal: Step, verdict: &mut Verdict, error: Text<'_>) -> Step {
        loop {
            let step = self.next(verdict, error);
            if step == goal || step == Step::Stop {
                return step;
            }
        }
    }

    fn tell_guards(&mut self, verdict: &mut Verdict, error: Text<'_>) {
        let permits = mem::take(self.permits);
        if let Ending::Refused(reason) = verdict.ending {
            self.recount(Tally::take_back);
            return self.guards.refused(permits, reason == StopReason::CircuitOpen, error);
        }
        let is_first = !self.tally.has_retried();
        self.count_attempt(verdict);

        let longest = self.policy.longest_hint().or(self.policy.max_elapsed).unwrap_or_default();
        let outcome = Outcome {
            health: verdict.health(longest),
            refusal: verdict.refusal(longest),
            is_first,
            call_age: self.elapsed,
            error,
        };
        verdict.is_for_the_limiter = self.guards.failed(permits, &verdict.heard, &outcome);
    }

    /// An attempt has run. The call takes over the retries of the inner calls that gave up.
    pub(super) fn count_attempt(&mut self, verdict: &Verdict) {
        let (own, inner) = (self.tally.counts().retries, verdict.heard.retries);
        self.tally.ran(inner[0].max(inner[1]), self.policy.max_retry_count);
        self.tally.has_failed |= verdict.ending != Ending::Poll;
        outer::charge(
            self.families,
            inner.map(|it| it.saturating_add(own)),
            self.tally.counts().retries,
        );
    }

    pub(super) fn count_retry(&mut self, verdict: &Verdict, error: Text<'_>) {
        let Retry { counts, delay, .. } = verdict.retry;
        self.recount(|tally| tally.count(&verdict.retry));
        self.report.retrying(self.policy, counts, delay, error);
    }

    /// After `progress` the failure is judged as the first.
    pub(super) fn ask_policy(&self, verdict: &Verdict) -> Result<Retry, StopReason> {
        verdict.forced_stop().map_or(Ok(()), Err)?;
        let counts = if verdict.has_progressed { Counts::default() } else { self.tally.counts() };
        decide(self.policy, counts, verdict.class(), delay::random)
    }

    /// A wait may begin if it would end within all time limits, and the breaker is not open.
    pub(super) fn check_wait(&self, delay: Duration) -> Result<(), StopReason> {
        stop_if(delay >= self.time_left(), StopReason::MaxElapsed)?;
        stop_if(self.guards.is_open(), StopReason::CircuitOpen)
    }

    /// The time until the deadline, `max_elapsed`, or a limit around the call. It is `Duration::MAX`
    /// if there is none of those.
    pub(super) fn time_left(&self) -> Duration {
        let own = self.policy.max_elapsed.unwrap_or(Duration::MAX).min(self.deadline);
        let own = if own == Duration::MAX { own } else { own.saturating_sub(self.elapsed) };
        own.min(outer::time_left())
    }

    fn budget_for(&self, verdict: &Verdict) -> Option<&RetryBudget> {
        self.guards.budget.filter(|_| verdict.spends_a_token())
    }

    /// Changes the count, here and in the outer calls of the same family.
    pub(super) fn recount(&mut self, change: impl FnOnce(&mut Tally)) {
        let before = self.tally.counts().retries;
        change(self.tally);
        outer::charge(self.families, [before; 2], self.tally.counts().retries);
    }

    fn give_up(&mut self, reason: StopReason, verdict: &mut Verdict, error: Text<'_>) {
        verdict.stop = Some(reason);
        #[cfg(feature = "test-util")]
        super::trial::Trial::gave_up(self, reason, error);
        self.recount(Tally::take_back);
        held_back::tell(self.held_back(reason, verdict));
        // A fallback may need the same limiter.
        *self.permits = Permits::default();
        if let Some(profile) = self.guards.profile {
            profile.call_ended(Some(reason), || self.elapsed);
        }
        // The breaker has reported why it sheds calls.
        let is_shed = reason == StopReason::CircuitOpen && !self.tally.has_failed;
        let stop = Stop {
            reason,
            stopped_by: verdict.heard.culprit().filter(|_| reason == StopReason::NotRepeatable),
            is_overruled: verdict.is_overruled(),
            is_aborted: verdict.is_aborted == Some(true),
            is_cut: !matches!(verdict.ending, Ending::Failed | Ending::Poll),
        };
        self.report.quiet_if(is_shed).gave_up(self.policy, self.tally.counts(), stop, error);
    }

    /// Set if a guard has ended this call, or the last call inside its last attempt.
    fn held_back(&self, reason: StopReason, verdict: &Verdict) -> Option<HeldBack> {
        let is_unsent = matches!(verdict.ending, Ending::Refused(_)) || verdict.is_too_late;
        let mut own = match (reason, self.guards.breaker, self.guards.limiter) {
            (StopReason::CircuitOpen, Some(breaker), _) => {
                HeldBack::by(Key::of(breaker), breaker.time_to_come_back())
            }
            // The line is longer than the time that the call had left.
            (StopReason::MaxElapsed, _, Some(limiter)) if is_unsent => {
                HeldBack::by(Key::of(limiter), self.time_left())
            }
            _ => return verdict.heard.held_back.map(HeldBack::without_retries),
        };
        let most = self.policy.max_retry_count.unwrap_or(u32::MAX);
        own.retries_left = most.saturating_sub(self.tally.counts().retries);
        own.has_own_error = !is_unsent && verdict.heard.held_back.is_none_or(|it| it.has_own_error);
        Some(own)
    }

    /// The call has succeeded after retries of its own or of inner calls. It takes them back from the
    /// outer calls, and reports a recovery.
    pub(super) fn recovered(&self, inner_retries: [u32; 2]) {
        let counts = self.tally.counts();
        outer::charge(self.families, inner_retries.map(|it| it.saturating_add(counts.retries)), 0);
        if counts.total() > 0 {
            self.report.quiet_if(!self.tally.has_failed).recovered(counts);
        }
    }
}

fn stop_if(is_so: bool, reason: StopReason) -> Result<(), StopReason> {
    if is_so { Err(reason) } else { Ok(()) }
}
