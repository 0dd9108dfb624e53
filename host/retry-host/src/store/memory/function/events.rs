//! An operator's queries on one function's events in the memory store.

use super::{Function, Row};
use crate::store::events::{Census, EventAction, EventChange, EventRow, Search, Spot};
use crate::store::exchange::Lane;
use crate::store::row::Hold;
use std::ops::Bound::{Excluded, Unbounded};
use std::time::SystemTime;

const EVENTS: usize = Lane::Event as usize;
/// The `due_at` of an event that is to run next. This clock may show less than zero.
const FIRST: i64 = i64::MIN / 2;

impl Function {
    pub(in crate::store::memory) fn search(&self, search: &Search, now: i64) -> Vec<EventRow> {
        let id = |(_, id): &(i64, i64)| *id;
        let (held, due) = (&self.held[EVENTS], &self.due[EVENTS]);
        let has_id = |row: &i64, wanted: &str| *self.rows[row].request_id == *wanted;
        let ids: Vec<i64> = match search {
            Search::Running { after, rows } => {
                let mut ids: Vec<i64> = held.iter().map(id).filter(|id| id > after).collect();
                ids.sort_unstable();
                ids.truncate(*rows as usize);
                ids
            }
            Search::Queued { after, rows } => {
                due.range((Excluded(*after), Unbounded)).map(id).take(*rows as usize).collect()
            }
            Search::HeldId(wanted) => {
                Vec::from_iter(held.iter().map(id).find(|row| has_id(row, wanted)))
            }
            Search::QueuedId(wanted) => {
                Vec::from_iter(due.iter().chain(held).map(id).find(|row| has_id(row, wanted)))
            }
            Search::QueuedKey(key) => Vec::from_iter(self.keys.get(&**key).copied()),
            Search::Inbox { .. } | Search::InboxId(_) | Search::InboxKey(_) => Vec::new(),
        };
        let today = SystemTime::now();
        let listed = |id| {
            let row @ Row { state, request_id, payload, progress, key } = &self.rows[&id];
            let columns = (
                id,
                state.due_at,
                state.enqueued_at,
                row.is_held(),
                !row.is_held(),
                state.hold != Hold::Free || state.lapsed_token.is_some(),
                key.as_deref().map(Vec::from),
                request_id.to_string(),
                progress.to_string(),
                payload.to_vec(),
            );
            search.row(columns, now, today)
        };
        ids.into_iter().map(listed).collect()
    }

    pub(in crate::store::memory) fn change(&mut self, change: &EventChange, now: i64) -> bool {
        let (Spot::Running { id } | Spot::Queued { id, .. } | Spot::Inbox { id }) = change.spot;
        let waits =
            self.rows.get(&id).is_some_and(|row| row.state.lane == Lane::Event && !row.is_held());
        let Some(mut row) = waits.then(|| self.take(id)).flatten() else { return false };
        if matches!(change.action, EventAction::RunNow) {
            (row.state.due_at, row.state.enqueued_at) = (FIRST, row.state.enqueued_at.min(now));
            self.put(id, row);
        }
        true
    }

    pub(in crate::store::memory) fn census(&self, limit: u64, now: i64) -> Census {
        let (limit, mut census) = (limit.try_into().unwrap_or(usize::MAX), Census::default());
        census.due = self.due[EVENTS].range(..(now + 1, 0)).take(limit).count() as u64;
        for (due_at, id) in self.due[EVENTS].range((now + 1, 0)..).take(limit) {
            census.ahead[0] += 1;
            census.ahead[if *due_at == self.rows[id].state.enqueued_at { 1 } else { 2 }] += 1;
        }
        for (_, id) in self.put_back.iter().take(limit) {
            census.put_back[0] += 1;
            census.put_back[1] += u64::from(self.rows[id].state.due_at > now);
        }
        census
    }

    pub(in crate::store::memory) fn has_key(&self, key: &[u8]) -> bool {
        self.keys.contains_key(key)
    }
}
