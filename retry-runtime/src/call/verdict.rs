//! What a call knows of a failed attempt, whatever the type of its error.

use super::driver::Step;
use super::event::StopEvent;
use super::tally::Tally;
use crate::class::ErrorClass;
use crate::guard::breaker::Health;
use crate::guard::limiter::Refusal;
use crate::policy::decision::Retry;
use crate::policy::reason::StopReason;
use crate::scope::frame::Heard;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// An error.
    Failed,
    /// A panic or a timeout.
    Broken,
    /// A timeout of an attempt that nobody polled.
    Abandoned,
    /// A value that `until` refused, which is routine.
    Poll,
    /// The breaker or the deadline kept the attempt from running.
    Refused(StopReason),
    /// The deadline cut it short. It was hurried if a caller left it too little time to show that
    /// the server is slow.
    Deadline { was_hurried: bool },
    /// A test has cut it, or has thrown its reply away.
    Fault,
}

/// The options write their answers here, and the driver reads them.
#[expect(clippy::struct_excessive_bools, reason = "each is the answer of another option")]
pub struct Verdict {
    pub(crate) ending: Ending,
    pub(crate) heard: Heard,
    pub(crate) class: Option<ErrorClass>,
    /// Whether `retry_if` allowed a retry, if it was asked.
    pub(crate) is_allowed: Option<bool>,
    pub(crate) has_progressed: bool,
    /// Whether the limiter has taken the failure for a sign of a limit.
    pub(crate) is_for_the_limiter: bool,
    pub(crate) has_no_delay_left: bool,
    /// Whether `cancel` has fired, if the call has that option.
    pub(crate) is_cancelled: Option<bool>,
    /// Whether `on_retry` has returned an error, if the call has that option.
    pub(crate) is_aborted: Option<bool>,
    /// Whether the wait has ended after the deadline, or the retry's turn at the limiter would.
    pub(crate) is_too_late: bool,
    /// The step that the driver gave last.
    pub(crate) step: Option<Step>,
    /// The retry that would follow, once the policy has been asked.
    pub(crate) retry: Retry,
    pub(crate) stop: Option<StopReason>,
}

impl Verdict {
    pub(crate) fn new(ending: Ending) -> Self {
        Self {
            ending,
            heard: Heard::NOTHING,
            class: None,
            is_allowed: None,
            has_progressed: false,
            is_for_the_limiter: false,
            has_no_delay_left: false,
            is_cancelled: None,
            is_aborted: None,
            is_too_late: false,
            step: None,
            retry: Retry::default(),
            stop: None,
        }
    }

    #[inline]
    pub(crate) fn is_fault(&self) -> bool {
        cfg!(feature = "test-util") && self.ending == Ending::Fault
    }

    /// The class that decides whether to retry.
    pub(crate) fn class(&self) -> ErrorClass {
        if self.is_allowed == Some(false) {
            ErrorClass::Permanent
        } else {
            self.class.unwrap_or(ErrorClass::Transient)
        }
    }

    /// Whether `retry_if` asked for a retry, which the error's class did not allow.
    pub(crate) fn is_overruled(&self) -> bool {
        self.is_allowed == Some(true)
            && self.class == Some(ErrorClass::Permanent)
            && self.is_aborted.is_none()
    }

    /// Why the call stops, whatever its error is.
    pub(crate) fn forced_stop(&self) -> Option<StopReason> {
        match self.ending {
            Ending::Refused(reason) => Some(reason),
            Ending::Deadline { .. } => Some(StopReason::MaxElapsed),
            Ending::Failed | Ending::Broken | Ending::Abandoned | Ending::Poll | Ending::Fault => {
                None
            }
        }
    }

    /// Whether the attempt must not run again. A value that `until` refuses is polled again though
    /// an inner call has used a key, because each poll is meant to be a new request.
    pub(crate) fn is_not_repeatable(&self) -> bool {
        self.heard.stopped_by.is_some()
            || self.heard.key_used_by.is_some() && self.ending != Ending::Poll
    }

    pub(crate) fn reason(&self) -> StopReason {
        self.stop.expect("only a call that has stopped is asked why")
    }

    pub(super) fn stop_event(&self, tally: Tally, elapsed: Duration) -> StopEvent {
        StopEvent { reason: self.reason(), retry_count: tally.counts().total(), elapsed }
    }

    /// A permanent error shows that the server answers, and so does progress. That `retry_if`
    /// refuses an error shows nothing.
    pub(crate) fn health(&self, longest_hint: Duration) -> Health {
        match (self.ending, self.class) {
            _ if self.has_progressed => Health::Good,
            (Ending::Poll, _) | (Ending::Failed, Some(ErrorClass::Permanent)) => Health::Good,
            (Ending::Failed, None) if self.is_allowed == Some(false) => Health::Unknown,
            (Ending::Deadline { was_hurried: true } | Ending::Abandoned, _) => Health::Unknown,
            (_, Some(ErrorClass::RetryAfter(hint))) => Health::Bad(hint.min(longest_hint)),
            _ => Health::Bad(Duration::ZERO),
        }
    }

    /// Set if the server has turned the attempt away.
    pub(crate) fn refusal(&self, longest_hint: Duration) -> Option<Refusal> {
        match self.class.filter(|_| self.ending == Ending::Failed)? {
            ErrorClass::Overloaded => Some(Refusal::Overloaded),
            ErrorClass::Throttled => Some(Refusal::Throttled(Duration::ZERO)),
            ErrorClass::RetryAfter(hint) => Some(Refusal::Throttled(hint.min(longest_hint))),
            ErrorClass::Transient | ErrorClass::Permanent => None,
        }
    }

    /// A budget spares a failing server. A poll or an attempt that has gained ground shows one that works.
    pub(crate) fn spends_a_token(&self) -> bool {
        self.ending != Ending::Poll && !self.has_progressed && !self.is_for_the_limiter
    }
}
