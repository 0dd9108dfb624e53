//! One timer's failure records in the memory store.

use crate::store::backend::{MOST_TIMER_RECORDS, TIMER_RECORD_HOLD};
use std::collections::BTreeMap;
use tokio::time::Instant;

#[derive(Default)]
pub(super) struct TimerRecords {
    last_id: i64,
    /// Each record, and when it was taken.
    records: BTreeMap<i64, (String, Option<Instant>)>,
}

impl TimerRecords {
    pub(super) fn keep(&mut self, record: String) -> u64 {
        self.last_id += 1;
        self.records.insert(self.last_id, (record, None));
        (self.records.len() > MOST_TIMER_RECORDS.into() && self.records.pop_first().is_some())
            .into()
    }

    pub(super) fn take(&mut self) -> Option<(i64, String)> {
        let is_free =
            |taken: Option<Instant>| taken.is_none_or(|at| at.elapsed() >= TIMER_RECORD_HOLD);
        let (id, (record, taken)) =
            self.records.iter_mut().find(|(_, (_, taken))| is_free(*taken))?;
        *taken = Some(Instant::now());
        Some((*id, record.clone()))
    }

    pub(super) fn settle(&mut self, id: i64, is_done: bool) {
        if is_done {
            self.records.remove(&id);
        } else if let Some((_, taken)) = self.records.get_mut(&id) {
            *taken = None;
        }
    }
}
