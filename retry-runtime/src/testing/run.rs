//! One run of a test under `every_fault`: the fault that it is to make, and what it has seen.

use super::reach::{self, Rule, locked};
use super::subject::Subject;
use crate::policy::reason::StopReason;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

/// What can go wrong with an attempt, without an error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mishap {
    LostReply,
    /// At the end of this wait, counted from 1.
    Cut(u32),
    /// At its start.
    EarlyCut(u32),
}

/// A place in a run at which a fault can be made. Each function counts its own calls, so the place is
/// the same in the next run even if calls of other functions come in another order.
#[derive(Clone)]
pub(crate) struct Point {
    pub subject: Arc<Subject>,
    /// Both count from 1.
    pub call: u32,
    pub attempt: u32,
    pub mishap: Mishap,
}

/// The value of `RETRY_FAULT` that stands for it.
impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}.", self.subject.path(), self.call, self.attempt)?;
        match self.mishap {
            Mishap::LostReply => f.write_str("lost"),
            Mishap::Cut(wait) => write!(f, "cut{wait}"),
            Mishap::EarlyCut(wait) => write!(f, "early{wait}"),
        }
    }
}

pub(crate) struct Run {
    /// The text of the point at which it makes its fault.
    target: Option<String>,
    /// A call that makes more attempts than this is taken for one that never ends.
    most_attempts: u32,
    pub(super) seen: Mutex<Seen>,
}

#[derive(Default)]
pub(super) struct Seen {
    /// The number of calls for each function's path.
    pub calls: HashMap<String, u32>,
    /// The attempts of the call that made the most.
    pub most_attempts: u32,
    /// Where a fault could have been made, until one was.
    pub points: Vec<Point>,
    pub made: Option<Point>,
    /// Whether the call that met the fault has begun another attempt.
    pub ran_again: bool,
    /// Whether it has done so although the cut attempt ended the retries as it was dropped. After a real
    /// cut the call would have stopped, so the run shows nothing.
    pub is_void: bool,
    /// The last call to give up, unless that was ahead of the fault.
    pub gave_up: Option<GaveUp>,
}

pub(crate) struct GaveUp {
    pub function: String,
    pub reason: StopReason,
    pub error: String,
}

impl Run {
    pub(super) fn new(target: Option<String>, most_attempts: u32) -> Arc<Self> {
        Arc::new(Self { target, most_attempts, seen: Mutex::default() })
    }

    /// The run that the code on this thread belongs to.
    pub(crate) fn current() -> Option<Arc<Self>> {
        reach::rules().iter().rev().find_map(|rule| match &**rule {
            Rule::Run(run) => Some(Arc::clone(run)),
            _ => None,
        })
    }

    /// Gives a call that begins its number.
    pub(crate) fn call_begins(&self, subject: &Subject) -> u32 {
        let mut seen = locked(&self.seen);
        let calls = seen.calls.entry(subject.path()).or_default();
        *calls += 1;
        *calls
    }

    /// Without its waits, a call with unlimited retries that can never succeed would spin for ever.
    pub(crate) fn attempt_begins(&self, subject: &Arc<Subject>, attempt: u32, is_stopped: bool) {
        let most = self.most_attempts;
        assert!(
            attempt <= most,
            "one call of `{}` has made {most} attempts, with its waits skipped, and has not ended",
            subject.title()
        );
        let mut seen = locked(&self.seen);
        let met = seen.made.as_ref().filter(|made| Arc::ptr_eq(&made.subject, subject));
        if let Some(mishap) = met.map(|made| made.mishap) {
            seen.is_void |= is_stopped && mishap != Mishap::LostReply;
            seen.ran_again = true;
        }
        seen.most_attempts = seen.most_attempts.max(attempt);
    }

    /// A fault could be made here. Returns whether to make it.
    pub(crate) fn reaches(&self, point: Point) -> bool {
        let is_spared = reach::rules()
            .iter()
            .any(|rule| matches!(&**rule, Rule::LeaveAlone(name) if point.subject.is_called(name)));
        let mut seen = locked(&self.seen);
        if is_spared || seen.made.is_some() {
            return false;
        }
        if self.target.as_ref().is_some_and(|target| *target == point.to_string()) {
            (seen.made, seen.gave_up) = (Some(point), None);
            return true;
        }
        seen.points.push(point);
        false
    }

    pub(crate) fn call_gave_up(&self, gave_up: GaveUp) {
        locked(&self.seen).gave_up = Some(gave_up);
    }
}
