//! What a timer's handler is told.

use serde_json::value::{RawValue, to_raw_value};
use std::time::SystemTime;

/// The argument of a [`Timer`](crate::Timer)'s handler.
///
/// ```
/// async fn report(timer: retry_host::TimerContext) -> Result<(), String> {
///     println!("from {:?} to {:?}", timer.last(), timer.scheduled());
///     if timer.is_past_due() {
///         println!("late; the next is at {:?}", timer.next());
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct TimerContext {
    pub(super) scheduled: SystemTime,
    pub(super) last: Option<SystemTime>,
    pub(super) next: Option<SystemTime>,
    pub(super) is_past_due: bool,
}

impl TimerContext {
    /// The occurrence that this run is for: the first one missed if it is past due, and the time
    /// of the start for a run on startup.
    #[must_use]
    pub fn scheduled(&self) -> SystemTime {
        self.scheduled
    }

    /// The scheduled time of the last run that ended, whether it succeeded or not.
    #[must_use]
    pub fn last(&self) -> Option<SystemTime> {
        self.last
    }

    /// The occurrence that follows.
    #[must_use]
    pub fn next(&self) -> Option<SystemTime> {
        self.next
    }

    /// Whether the occurrence was missed: by an overrun, or while the process was not running.
    #[must_use]
    pub fn is_past_due(&self) -> bool {
        self.is_past_due
    }

    /// The request payload of a failure record.
    pub(super) fn payload(&self) -> Box<RawValue> {
        let written =
            |time: Option<SystemTime>| Some(jiff::Timestamp::try_from(time?).ok()?.to_string());
        let [scheduled, last, next] = [Some(self.scheduled), self.last, self.next].map(written);
        let payload = serde_json::json!({ "scheduled": scheduled, "last": last, "next": next, "isPastDue": self.is_past_due });
        to_raw_value(&payload).unwrap_or_default()
    }
}
