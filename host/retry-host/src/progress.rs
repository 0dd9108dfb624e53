//! What is remembered about an event between attempts.

use crate::fault::{ErrorPayload, Fault};
use crate::runtime_private::Counts;
use serde::{Deserialize, Serialize};

/// A row's counts and last error. Databases hold this JSON, so its keys must not change.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Progress {
    pub retries: u32,
    pub throttles: u32,
    pub invocations: u32,
    pub last_error: Option<ErrorPayload>,
    pub last_was_throttle: bool,
    /// The attempts that did work under a guard, and were then held back by it.
    #[serde(skip_serializing_if = "is_zero")]
    pub partial_runs: u32,
}

/// An event whose own calls open the breaker, or never fit the limiter, would otherwise repeat its work
/// as a throttle until it is too old.
const EXCUSED_PARTIAL_RUNS: u32 = 10;

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl Progress {
    /// Gives the default for a new row, which has no progress yet. It does so for damaged JSON too,
    /// which must not block the event.
    pub(crate) fn read(stored: &str) -> Self {
        serde_json::from_str(stored).unwrap_or_default()
    }

    pub(crate) fn write(&self) -> String {
        crate::json::ascii(self)
    }

    pub(crate) fn counts(&self) -> Counts {
        Counts { retries: self.retries, throttles: self.throttles }
    }

    pub(crate) fn ended_with(&self, error_type: &str) -> bool {
        self.last_error.as_ref().is_some_and(|error| error.error_type == error_type)
    }

    /// Takes a guard's refusal for a throttle, unless the event has done a part of its work too often.
    pub(crate) fn excuse(&mut self, fault: &mut Fault) {
        let is_partial = fault.held_back.is_some_and(|it| it.follows_work);
        self.partial_runs = self.partial_runs.saturating_add(is_partial.into());
        if !is_partial || self.partial_runs <= EXCUSED_PARTIAL_RUNS {
            fault.excuse();
        }
    }

    pub(crate) fn note(&mut self, fault: Fault) {
        self.last_was_throttle = fault.is_throttle();
        self.last_error = Some(fault.payload);
    }
}
