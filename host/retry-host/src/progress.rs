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

    pub(crate) fn note(&mut self, fault: Fault) {
        self.last_was_throttle = fault.is_throttle();
        self.last_error = Some(fault.payload);
    }
}
