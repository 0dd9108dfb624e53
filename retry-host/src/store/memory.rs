//! The store in memory, on tokio's clock.

use super::{Answer, Backend, Claim, Exchange, Lane, Offer, Reply, Settlement, StoredLetter, Want};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::future::ready;
use std::sync::{Arc, Mutex, PoisonError};
use tokio::time::Instant;

pub(super) struct Memory(Mutex<HashMap<String, Function>>);

#[derive(Default)]
struct Function {
    last_id: i64,
    rows: BTreeMap<i64, Row>,
    /// For each lane, its rows in the order that they fall due.
    due: [BTreeSet<(Instant, i64)>; 3],
    dead_letters: BTreeMap<i64, StoredLetter>,
    dead_letter_ids: HashMap<String, i64>,
    timer_status: Option<String>,
}

struct Row {
    lane: Lane,
    request_id: String,
    payload: Vec<u8>,
    progress: String,
    enqueued_at: Instant,
    due_at: Instant,
    token: Option<i64>,
}

impl Function {
    fn put(&mut self, id: i64, row: Row) {
        self.due[row.lane as usize].insert((row.due_at, id));
        self.rows.insert(id, row);
    }

    fn take(&mut self, id: i64) -> Option<Row> {
        let row = self.rows.remove(&id)?;
        self.due[row.lane as usize].remove(&(row.due_at, id));
        Some(row)
    }

    fn enqueue(&mut self, request_id: String, payload: Vec<u8>, now: Instant) {
        self.last_id += 1;
        let row = Row {
            lane: Lane::Event,
            request_id,
            payload,
            progress: String::new(),
            enqueued_at: now,
            due_at: now,
            token: None,
        };
        self.put(self.last_id, row);
    }

    fn settle(&mut self, Settlement { id, token, dead_letter, next }: &Settlement, now: Instant) {
        let is_held = self.rows.get(id).is_some_and(|row| row.token == Some(*token));
        let Some(mut row) = is_held.then(|| self.take(*id)).flatten() else { return };
        if let Some(details) = dead_letter.clone() {
            self.last_id += 1;
            let (id, request_id, payload) =
                (self.last_id, row.request_id.clone(), row.payload.clone());
            self.dead_letter_ids.insert(request_id.clone(), id);
            self.dead_letters.insert(id, StoredLetter { id, request_id, payload, details });
        }
        if let Some(next) = next {
            row.progress.clone_from(&next.progress);
            row.payload = next.payload.clone().unwrap_or(row.payload);
            self.put(*id, Row { lane: next.lane, due_at: now + next.delay, token: None, ..row });
        }
    }

    fn offer(&mut self, want: &Want, token: i64, now: Instant) -> Offer {
        let due = self.due[want.lane as usize].range(..=(now, i64::MAX)).take(want.most);
        let ids: Vec<i64> = due.map(|(_, id)| *id).collect();
        let claims = ids.into_iter().filter_map(|id| {
            let row = self.take(id)?;
            let (request_id, payload, progress) =
                (row.request_id.clone(), row.payload.clone(), row.progress.clone());
            let claim = Claim {
                id,
                token,
                request_id,
                payload,
                progress,
                age: now - row.enqueued_at,
                lapsed: row.token.is_some(),
            };
            self.put(id, Row { due_at: now + want.lease, token: Some(token), ..row });
            Some(claim)
        });
        let claims = claims.collect();
        Offer { claims, next_due: self.due[want.lane as usize].first().map(|(at, _)| *at - now) }
    }
}

impl Memory {
    pub(super) fn new() -> Self {
        Self(Mutex::default())
    }

    fn with<T>(&self, name: &str, work: impl FnOnce(&mut Function) -> T) -> T {
        let mut functions = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        work(functions.entry(name.to_owned()).or_default())
    }

    fn answer<T: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce(&mut Function) -> T,
    ) -> Answer<'_, T> {
        Box::pin(ready(Ok(self.with(name, work))))
    }
}

impl Backend for Memory {
    fn name(&self) -> &'static str {
        "memory"
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn exchange(&self, exchange: Arc<Exchange>) -> Answer<'_, Reply> {
        self.answer(&exchange.function, |function| {
            let now = Instant::now();
            for settlement in &exchange.settlements {
                function.settle(settlement, now);
            }
            let accepted = exchange.accepted(function.rows.len() as u64);
            for arrival in accepted {
                function.enqueue(arrival.request_id.clone(), arrival.payload.clone(), now);
            }
            let offers = exchange
                .wants
                .iter()
                .map(|want| function.offer(want, exchange.token, now))
                .collect();
            Reply { accepted: accepted.len(), backlog: function.rows.len() as u64, offers }
        })
    }

    fn dead_letters<'a>(
        &'a self,
        function: &'a str,
        after: i64,
        most: u32,
    ) -> Answer<'a, Vec<StoredLetter>> {
        self.answer(function, |function| {
            let later = function.dead_letters.range(after..).filter(|(id, _)| **id > after);
            later.take(most as usize).map(|(_, letter)| letter.clone()).collect()
        })
    }

    fn remove_dead_letter<'a>(
        &'a self,
        function: &'a str,
        request_id: &'a str,
        redrive: bool,
    ) -> Answer<'a, bool> {
        self.answer(function, |function| {
            let id = function.dead_letter_ids.remove(request_id);
            let Some(letter) = id.and_then(|id| function.dead_letters.remove(&id)) else {
                return false;
            };
            if redrive {
                function.enqueue(letter.request_id, letter.payload, Instant::now());
            }
            true
        })
    }

    fn timer_status<'a>(&'a self, timer: &'a str) -> Answer<'a, Option<String>> {
        self.answer(timer, |function| function.timer_status.clone())
    }

    fn set_timer_status<'a>(&'a self, timer: &'a str, status: String) -> Answer<'a, ()> {
        self.answer(timer, |function| function.timer_status = Some(status))
    }

    fn take_volatile(&self, function: &str, take: &mut dyn FnMut(&[u8]) -> bool) {
        self.with(function, |function| {
            let waiting = function
                .rows
                .iter()
                .filter(|(_, row)| row.lane == Lane::Event && row.token.is_none());
            let taken: Vec<i64> =
                waiting.filter(|(_, row)| take(&row.payload)).map(|(id, _)| *id).collect();
            for id in taken {
                function.take(id);
            }
        });
    }
}
