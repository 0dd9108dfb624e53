//! One function's workers in the memory store.

use crate::store::events::WorkerRow;
use crate::store::exchange::{Destinations, REMEMBERED, WorkerSettings};
use crate::store::numbers::micros;
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Default)]
pub(super) struct Workers {
    pub living: BTreeMap<i64, WorkerSettings>,
    /// The destinations of those that have left lately, each with the time at which it did.
    gone: Vec<(Destinations, i64)>,
}

impl Workers {
    pub(super) fn leave(&mut self, worker: i64, now: i64) {
        if let Some(WorkerSettings { destinations, .. }) = self.living.remove(&worker) {
            self.gone.retain(|(other, _)| *other != destinations);
            self.gone.push((destinations, now));
        }
    }

    pub(super) fn listed(&self) -> Vec<WorkerRow> {
        let rows = self.living.iter().map(|(id, settings)| WorkerRow {
            id: *id,
            silent_for: Duration::ZERO,
            concurrency: settings.concurrency as u64,
            timeout: settings.timeout.unwrap_or_default(),
            policy: settings.policy.map(|policy| policy.to_string()).unwrap_or_default(),
            on_success: settings.destinations.on_success,
            on_failure: settings.destinations.on_failure,
        });
        rows.collect()
    }

    pub(super) fn readers(&self) -> Vec<i64> {
        let readers = self.living.iter().filter(|(_, settings)| settings.concurrency > 0);
        readers.map(|(id, _)| *id).collect()
    }

    pub(super) fn destinations(&self, now: i64) -> Destinations {
        let recent = self.gone.iter().filter(|(_, left)| now - left < micros(REMEMBERED));
        let living = self.living.values().map(|settings| settings.destinations);
        living
            .chain(recent.map(|(destinations, _)| *destinations))
            .fold(Destinations::default(), Destinations::or)
    }
}
