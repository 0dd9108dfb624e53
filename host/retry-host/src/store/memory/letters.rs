//! One function's dead letters in the memory store.

use crate::store::exchange::{Lane, Letter};
use crate::store::list::{History, Listed};
use crate::store::numbers::span;
use crate::store::row::RowState;
use std::collections::{BTreeMap, HashMap};
use std::ops::RangeBounds;
use std::time::SystemTime;

#[derive(Default)]
pub(super) struct Letters {
    all: BTreeMap<i64, Kept>,
    ids: HashMap<String, i64>,
}

struct Kept {
    letter: Listed,
    since: i64,
    lapsed_token: Option<i64>,
}

impl Letters {
    /// The event is its request id, its payload and its key.
    pub(super) fn add(
        &mut self,
        id: i64,
        (request_id, payload, key): (&str, &[u8], Option<&[u8]>),
        state: &RowState,
        letter: &Letter,
        now: i64,
    ) {
        let history = History {
            key: key.map(Vec::from),
            arrived_at: SystemTime::now().checked_sub(span(now - state.enqueued_at)),
            attempts: Some(letter.attempts.clone()),
        };
        let (request_id, payload, notes) =
            (request_id.to_owned(), payload.to_vec(), letter.details.clone());
        self.ids.insert(request_id.clone(), id);
        let letter =
            Listed { id, request_id, payload, notes, lane: Lane::Event, kept_for: None, history };
        self.all.insert(id, Kept { letter, since: now, lapsed_token: state.lapsed_token });
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn find(&self, request_id: &str) -> Option<i64> {
        self.ids.get(request_id).copied()
    }

    pub(super) fn key(&self, id: i64) -> Option<&[u8]> {
        self.all.get(&id)?.letter.history.key.as_deref()
    }

    pub(super) fn listed(
        &self,
        ids: impl RangeBounds<i64>,
        now: i64,
    ) -> impl Iterator<Item = Listed> {
        self.all.range(ids).map(move |(_, kept)| Listed {
            kept_for: Some(span(now - kept.since)),
            ..kept.letter.clone()
        })
    }

    pub(super) fn remove(&mut self, id: i64) -> Option<Listed> {
        let letter = self.all.remove(&id)?.letter;
        self.ids.remove(&letter.request_id);
        Some(letter)
    }

    /// Deletes the event's letter, if the lapse of this token caused it.
    pub(super) fn take_back(&mut self, request_id: &str, token: i64) -> bool {
        let id = self.find(request_id).filter(|id| self.all[id].lapsed_token == Some(token));
        id.and_then(|id| self.remove(id)).is_some()
    }
}
