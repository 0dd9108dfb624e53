//! What a call shares with its attempts while a test may make faults, and whether it makes one.

use crate::call::declared::Declared;
use crate::scope::frame::{Frame, Heard};
use crate::testing;
use crate::testing::inject::{self, Kind};
use crate::testing::reach::locked;
use crate::testing::run::{Mishap, Point, Run};
use crate::testing::subject::Subject;
use crate::time::platform::{Instant, has_tasks};
use std::mem;
use std::sync::{Arc, Mutex, Weak};

/// It is empty unless such a test covers the call.
#[derive(Clone, Default)]
pub struct Trial(pub(super) Option<Arc<Mutex<State>>>);

#[derive(Default)]
pub(super) struct State {
    pub subject: Option<Arc<Subject>>,
    /// The run of `every_fault` in which the call began, and its number there.
    pub run: Option<(Weak<Run>, u32)>,
    /// `None` if no retry could follow the latest attempt.
    pub room: Option<Room>,
    pub is_hedged: bool,
    /// Set for `#[no_retry(once)]`.
    pub once: Option<&'static Declared>,
    attempts: u32,
    /// Whether the context has been told `no_more_retries`, on whichever thread.
    is_stopped: bool,
    was_cut: bool,
    /// The attempt that has just ended, and what it had heard.
    ended: Option<(Attempt, Heard)>,
}

/// What a call's settings leave for a retry.
#[derive(Clone, Copy)]
pub(super) struct Room {
    /// `None` stands for no limit, in both.
    pub retries: Option<u32>,
    /// After this, the wait would not fit.
    pub until: Option<Instant>,
}

#[derive(Clone, Copy)]
pub(super) struct Attempt {
    /// Counts from 1.
    number: u32,
    waits: u32,
    /// Whether `inject` has asked for that.
    loses_reply: bool,
}

impl State {
    /// A fault has no error to give the caller, so it is made only where the body can run again.
    fn could_retry(&self, heard: &Heard, time: Instant) -> bool {
        let has_room = |Room { retries, until }| {
            retries.is_none_or(|left| heard.retries.iter().all(|inner| *inner < left))
                && until.is_none_or(|until| time < until)
        };
        !self.is_stopped && heard.culprit().is_none() && self.room.is_some_and(has_room)
    }

    /// Whether `every_fault` wants this fault now.
    fn is_chosen(&self, attempt: Attempt, mishap: Mishap) -> bool {
        let (Some((run, call)), Some(subject)) = (&self.run, self.subject.clone()) else {
            return false;
        };
        let point = Point { subject, call: *call, attempt: attempt.number, mishap };
        run.upgrade().is_some_and(|run| run.reaches(point))
    }
}

impl Trial {
    pub(crate) const NONE: Self = Self(None);

    /// Whether a test may make faults here.
    pub fn is_wanted() -> bool {
        testing::makes_faults()
    }

    /// Another handle. The trial starts now if a test has come to cover the call.
    pub(crate) fn started(&mut self) -> Self {
        if self.0.is_none() && Self::is_wanted() {
            self.0 = Some(Arc::default());
        }
        self.clone()
    }

    pub(super) fn with<R>(&self, visit: impl FnOnce(&mut State) -> R) -> Option<R> {
        self.0.as_ref().map(|state| visit(&mut locked(state)))
    }

    pub(crate) fn no_more_retries(&self) {
        self.with(|state| state.is_stopped = true);
    }

    /// Counts an attempt, and gives the fault that is injected into it.
    pub(super) fn attempt_begins(&self, frame: &Frame) -> Option<(Attempt, Option<Kind>)> {
        let (number, subject, run, once, is_stopped) = self.with(|state| {
            state.attempts = state.attempts.saturating_add(1);
            let is_stopped = state.is_stopped || frame.heard.stopped_by.is_some();
            (state.attempts, state.subject.clone(), state.run.clone(), state.once, is_stopped)
        })?;
        // The body would do this first, but a fault may come ahead of the body.
        once.into_iter().for_each(crate::call::context::no_more_retries);
        let subject = subject?;
        if let Some(run) = run.and_then(|(run, _)| run.upgrade()) {
            run.attempt_begins(&subject, number, is_stopped);
        }
        let fault = inject::fault_for(&subject);
        let loses_reply = matches!(fault, Some(Kind::LostReply));
        Some((Attempt { number, waits: 0, loses_reply }, fault))
    }

    /// The attempt begins to wait. A cut here leaves the same behind as one at the end of the wait, unless
    /// another task has work from it in hand.
    pub(super) fn wait_begins(&self, attempt: &mut Attempt, frame: &Frame) {
        attempt.waits = attempt.waits.saturating_add(1);
        if has_tasks() {
            self.cuts(*attempt, Mishap::EarlyCut(attempt.waits), frame);
        }
    }

    /// What the attempt has waited for has happened. Returns whether it is cut before it learns of that.
    pub(super) fn wait_ends(&self, attempt: Attempt, frame: &Frame) -> bool {
        self.cuts(attempt, Mishap::Cut(attempt.waits), frame)
    }

    fn cuts(&self, attempt: Attempt, mishap: Mishap, frame: &Frame) -> bool {
        let cut = self.with(|state| {
            // A real cut by the timeout comes no sooner than that.
            let timeout = frame.limits.and_then(|limits| limits.timeout());
            let time = if state.is_hedged { Some(Instant::now()) } else { timeout };
            state.was_cut = time
                .is_some_and(|time| state.could_retry(&frame.heard, time.max(Instant::now())))
                && state.is_chosen(attempt, mishap);
            state.was_cut
        });
        cut == Some(true)
    }

    /// Whether the attempt that has just been polled was cut.
    pub(crate) fn was_cut(&self) -> bool {
        self.with(|state| mem::take(&mut state.was_cut)) == Some(true)
    }

    pub(super) fn attempt_ended(&self, attempt: Attempt, heard: Heard) {
        self.with(|state| state.ended = Some((attempt, heard)));
    }

    /// The attempt that has just ended is a success. Returns whether to throw that away.
    pub(crate) fn loses_reply(&self) -> bool {
        let loses = self.with(|state| {
            state.ended.take().is_some_and(|(attempt, heard)| {
                state.could_retry(&heard, Instant::now())
                    && (attempt.loses_reply || state.is_chosen(attempt, Mishap::LostReply))
            })
        });
        loses == Some(true)
    }
}
