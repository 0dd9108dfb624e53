//! What a timer remembers between runs.

use super::TimerSchedule;
use crate::fault::{Fault, truncated};
use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime};

/// A clock may be set back by this much without an occurrence being run again.
const SKEW: Duration = Duration::from_secs(60);
/// In bytes, as in a dead letter.
const LONGEST_ERROR: usize = 1024;

/// A timer's last and next occurrence. Databases hold this JSON, so its keys must not change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Status {
    pub schedule: String,
    pub last: Option<SystemTime>,
    pub next: Option<SystemTime>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

/// The latest run that has failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Failure {
    pub occurrence: SystemTime,
    pub error: String,
}

impl Status {
    /// The stored status, if it is for this schedule. Otherwise the next occurrence is the first
    /// after `now`, or the `expected` one if that has not run: during a deploy, processes with two
    /// schedules write the status in turn.
    pub(super) fn read(
        stored: Option<&str>,
        schedule: &TimerSchedule,
        expected: Option<SystemTime>,
        now: SystemTime,
    ) -> Self {
        let (stored, text) =
            (stored.and_then(|json| serde_json::from_str::<Self>(json).ok()), schedule.to_string());
        match stored {
            Some(status) if status.schedule == text => status,
            other => {
                let (last, failure) =
                    other.map_or((None, None), |status| (status.last, status.failure));
                let next = expected.filter(|expected| last < Some(*expected));
                Self {
                    schedule: text,
                    last,
                    next: next.or_else(|| schedule.next_after(now)),
                    failure,
                }
            }
        }
    }

    /// Notes a run that has ended.
    pub(super) fn ran(
        &mut self,
        occurrence: SystemTime,
        next: Option<SystemTime>,
        result: Result<(), Fault>,
    ) {
        (self.last, self.next) = (Some(occurrence), next);
        if let Err(fault) = result {
            let error = truncated(&fault.payload.error_message, LONGEST_ERROR).to_owned();
            self.failure = Some(Failure { occurrence, error });
        }
    }

    /// Without a lock, each process writes the status, and another's run may have failed.
    pub(super) fn keep_later_failure(&mut self, stored: Option<&str>) {
        let theirs = stored.and_then(|json| serde_json::from_str::<Self>(json).ok()?.failure);
        self.failure = theirs.into_iter().chain(self.failure.take()).max_by_key(|it| it.occurrence);
    }

    pub(super) fn json(&self) -> String {
        crate::json::ascii(self)
    }

    /// Mends a status that was written by a clock which was ahead. Returns whether it had to.
    pub(super) fn correct(&mut self, schedule: &TimerSchedule, now: SystemTime) -> bool {
        let latest = now.checked_add(SKEW).and_then(|later| schedule.next_after(later));
        let is_ahead = self.next.zip(latest).is_some_and(|(next, latest)| next > latest);
        if is_ahead {
            (self.last, self.next) =
                (self.last.filter(|last| *last <= now), schedule.next_after(now));
        }
        is_ahead
    }
}
