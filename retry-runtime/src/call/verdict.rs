//! What a call knows of a failed attempt, whatever the type of its error.

use crate::class::ErrorClass;
use crate::guard::breaker::admission::Health;
use crate::policy::decision::Retry;
use crate::policy::reason::StopReason;
use crate::report::text::Text;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    /// An error.
    Failed,
    /// A panic or a timeout.
    Broken,
    /// A value that `until` refused, which is routine.
    Poll,
    /// The breaker or the deadline kept the attempt from running.
    Refused(StopReason),
    /// The deadline cut it short.
    Deadline,
}

/// How far the call has come with the failure. Options may step in between the stages.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Fresh,
    /// The breaker has been told.
    Heard,
    /// The policy allows this retry.
    Proposed(Retry),
    /// The retry is counted and reported, and this is its wait.
    Counted(Duration),
    Stopping(StopReason),
    /// The stop is reported.
    Stopped(StopReason),
}

pub struct Verdict {
    pub(crate) ending: Ending,
    pub(crate) class: Option<ErrorClass>,
    /// Whether `retry_if` refused the error.
    pub(crate) is_vetoed: bool,
    pub(crate) has_progressed: bool,
    pub(crate) is_cancelled: bool,
    pub(crate) stage: Stage,
}

impl Verdict {
    #[inline]
    pub(crate) fn new(ending: Ending, class: Option<ErrorClass>) -> Self {
        let stage = Stage::Fresh;
        Self { ending, class, is_vetoed: false, has_progressed: false, is_cancelled: false, stage }
    }

    /// The class that decides whether to retry.
    #[inline]
    pub(crate) fn class(&self) -> ErrorClass {
        if self.is_vetoed {
            ErrorClass::Permanent
        } else {
            self.class.unwrap_or(ErrorClass::Transient)
        }
    }

    /// Why the call stops, whatever its error is.
    #[inline]
    pub(crate) fn forced_stop(&self) -> Option<StopReason> {
        match self.ending {
            Ending::Refused(reason) => Some(reason),
            Ending::Deadline => Some(StopReason::MaxElapsed),
            Ending::Failed | Ending::Broken | Ending::Poll => None,
        }
    }

    pub(crate) fn reason(&self) -> StopReason {
        let Stage::Stopped(reason) = self.stage else { unreachable!("the call has stopped") };
        reason
    }

    /// A permanent error shows that the server answers. That `retry_if` refuses an error shows nothing.
    pub(crate) fn health(&self, longest_hint: Duration, is_hasty: bool) -> Health {
        match (self.ending, self.class) {
            (Ending::Poll, _) | (Ending::Failed, Some(ErrorClass::Permanent)) => Health::Good,
            (Ending::Failed, None) if self.is_vetoed => Health::Unknown,
            (Ending::Deadline, _) if is_hasty => Health::Unknown,
            (_, Some(ErrorClass::RetryAfter(hint))) => Health::Bad(hint.min(longest_hint)),
            _ => Health::Bad(Duration::ZERO),
        }
    }

    /// The server's hint, or zero, if this is a throttle.
    pub(crate) fn throttle(&self) -> Option<Duration> {
        match (self.ending, self.class?) {
            (Ending::Failed, ErrorClass::Throttled) => Some(Duration::ZERO),
            (Ending::Failed, ErrorClass::RetryAfter(hint)) => Some(hint),
            _ => None,
        }
    }

    /// A poll is no load that a failing server would have to be spared, and a throttle is the
    /// limiter's business.
    #[inline]
    pub(crate) fn spends_a_token(&self, has_limiter: bool) -> bool {
        self.ending != Ending::Poll && !(has_limiter && self.throttle().is_some())
    }
}

/// A failure as the call reads it.
pub trait Failed {
    fn verdict(&mut self) -> &mut Verdict;
    fn text(&self) -> Text<'_>;
}

impl Failed for (Verdict, Text<'_>) {
    #[inline]
    fn verdict(&mut self) -> &mut Verdict {
        &mut self.0
    }

    #[inline]
    fn text(&self) -> Text<'_> {
        self.1
    }
}
