//! The store in memory, on tokio's clock. All its workers share one ledger, so a claim stays
//! until it is settled.

use super::backend::{Answer, Backend};
use super::crew::locked;
use super::exchange::{
    Claim, Exchange, LEFT_TO_OTHERS, Lane, Lease, Offer, Order, Outcome, Reply, Settlement,
    StoredLetter, Want,
};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::Instant;

#[derive(Default)]
pub(super) struct Memory(Mutex<HashMap<Arc<str>, Function>>);

#[derive(Default)]
struct Function {
    last_id: i64,
    rows: BTreeMap<i64, Row>,
    /// For each lane, the rows that no worker holds, in the order that they fall due.
    due: [BTreeSet<(Instant, i64)>; 3],
    /// For each lane, the number of rows that workers hold.
    held: [u64; 3],
    workers: BTreeSet<i64>,
    dead_letters: BTreeMap<i64, StoredLetter>,
    dead_letter_ids: HashMap<String, i64>,
    timer_status: Option<String>,
}

struct Row {
    lane: Lane,
    request_id: Box<str>,
    payload: Box<[u8]>,
    progress: Box<str>,
    enqueued_at: Instant,
    due_at: Instant,
    /// Positive while a worker holds the row.
    token: Option<i64>,
    lapses: u32,
    refused_by: Box<[i64]>,
}

impl Row {
    fn is_held(&self) -> bool {
        self.token.is_some_and(i64::is_positive)
    }
}

impl Function {
    fn put(&mut self, id: i64, row: Row) {
        self.due[row.lane as usize].insert((row.due_at, id));
        self.rows.insert(id, row);
    }

    fn take(&mut self, id: i64) -> Option<Row> {
        let row = self.rows.remove(&id)?;
        if row.is_held() {
            self.held[row.lane as usize] -= 1;
        } else {
            self.due[row.lane as usize].remove(&(row.due_at, id));
        }
        Some(row)
    }

    fn enqueue(&mut self, request_id: &str, payload: &[u8], now: Instant) {
        self.last_id += 1;
        let row = Row {
            lane: Lane::Event,
            request_id: request_id.into(),
            payload: payload.into(),
            progress: Box::default(),
            enqueued_at: now,
            due_at: now,
            token: None,
            lapses: 0,
            refused_by: Box::default(),
        };
        self.put(self.last_id, row);
    }

    fn settle(&mut self, settlement: &Settlement, now: Instant) {
        let Settlement { lease, dead_letter, outcome } = settlement;
        let matches = self.rows.get(&lease.id).is_some_and(|row| settlement.applies_to(row.token));
        let Some(mut row) = matches.then(|| self.take(lease.id)).flatten() else { return };
        if let Some(details) = dead_letter.clone() {
            self.last_id += 1;
            let (id, request_id, payload) =
                (self.last_id, row.request_id.to_string(), row.payload.to_vec());
            self.dead_letter_ids.insert(request_id.clone(), id);
            self.dead_letters.insert(id, StoredLetter { id, request_id, payload, details });
        }
        row.token = None;
        match outcome {
            Outcome::Remove => return,
            Outcome::Next(next) => {
                (row.lane, row.due_at, row.lapses) = (next.lane, now + next.delay, next.lapses);
                (row.progress, row.refused_by) = (next.progress.as_str().into(), Box::default());
                row.payload = next.payload.as_deref().map_or(row.payload, Box::from);
            }
            Outcome::Release(release) => {
                row.token = release.charged.then_some(!lease.token);
                row.lapses += u32::from(release.lapsed);
                row.due_at = row.enqueued_at;
            }
            Outcome::Unreadable { worker } => {
                let others = row.refused_by.iter().filter(|other| *other != worker);
                (row.refused_by, row.due_at) = (others.chain([worker]).copied().collect(), now);
            }
        }
        self.put(lease.id, row);
    }

    fn offer(&mut self, order: &Order, want: &Want, now: Instant) -> Offer {
        let (mut claims, mut taken, mut bytes) = (Vec::new(), Vec::new(), 0);
        let mut next_due: Option<Instant> = None;
        for &(due_at, id) in &self.due[want.lane as usize] {
            let Some(row) = self.rows.get_mut(&id) else { continue };
            let is_refused = row.refused_by.contains(&order.worker);
            let free_at = if is_refused { due_at + LEFT_TO_OTHERS } else { due_at };
            let is_met = claims.len() >= want.rows || bytes >= want.bytes;
            if is_met || free_at > now {
                next_due = Some(next_due.map_or(free_at, |next| next.min(free_at)));
                if is_met || !is_refused {
                    break;
                }
                continue;
            }
            let claim = Claim {
                lease: Lease { id, token: order.token },
                request_id: row.request_id.to_string(),
                payload: row.payload.to_vec(),
                progress: row.progress.to_string(),
                age: now - row.enqueued_at,
                charged: row.token.replace(order.token).is_some(),
                lapses: row.lapses,
                refused_by: row.refused_by.to_vec(),
            };
            bytes += claim.bytes();
            claims.push(claim);
            taken.push((due_at, id));
        }
        for place in &taken {
            self.due[want.lane as usize].remove(place);
        }
        self.held[want.lane as usize] += taken.len() as u64;
        let is_met = want.is_met_by(&claims);
        Offer {
            claims,
            next_due: next_due.map(|at| if is_met { Duration::ZERO } else { at - now }),
        }
    }
}

impl Memory {
    fn with<T>(&self, name: Arc<str>, work: impl FnOnce(&mut Function) -> T) -> T {
        work(locked(&self.0).entry(name).or_default())
    }

    fn answer<T: Send + 'static>(
        &self,
        name: Arc<str>,
        work: impl FnOnce(&mut Function) -> T,
    ) -> Answer<'_, T> {
        Box::pin(ready(Ok(self.with(name, work))))
    }
}

impl Backend for Memory {
    fn name(&self) -> &'static str {
        "memory"
    }

    fn exchange(&self, exchange: Arc<Exchange>) -> Answer<'_, Reply> {
        self.answer(Arc::clone(&exchange.function), |function| {
            let now = Instant::now();
            for settlement in &exchange.settlements {
                function.settle(settlement, now);
            }
            let admissions = exchange.admit(function.rows.len() as u64);
            for event in exchange.admitted(&admissions) {
                function.enqueue(&event.request_id, &event.payload, now);
            }
            let mut offers = Vec::new();
            if let Some(order) = &exchange.order {
                function.workers.insert(order.worker);
                offers.extend(order.wants.iter().map(|want| function.offer(order, want, now)));
            }
            Reply { admissions, backlog: function.rows.len() as u64, offers }
        })
    }

    fn count(&self, function: Arc<str>, most: [u64; 3]) -> Answer<'_, [u64; 3]> {
        self.answer(function, |function| {
            [0, 1, 2]
                .map(|lane| most[lane].min(function.due[lane].len() as u64 + function.held[lane]))
        })
    }

    fn workers(&self, function: Arc<str>) -> Answer<'_, Vec<i64>> {
        self.answer(function, |function| function.workers.iter().copied().collect())
    }

    fn leave(&self, _: i64, worker: i64) -> Answer<'_, ()> {
        for function in locked(&self.0).values_mut() {
            function.workers.remove(&worker);
        }
        Box::pin(ready(Ok(())))
    }

    fn dead_letters(
        &self,
        function: Arc<str>,
        after: i64,
        most: u32,
    ) -> Answer<'_, Vec<StoredLetter>> {
        self.answer(function, |function| {
            let later = function.dead_letters.range(after..).filter(|(id, _)| **id > after);
            later.take(most as usize).map(|(_, letter)| letter.clone()).collect()
        })
    }

    fn remove_dead_letter(
        &self,
        function: Arc<str>,
        request_id: String,
        redrive: bool,
    ) -> Answer<'_, bool> {
        self.answer(function, |function| {
            let id = function.dead_letter_ids.remove(&request_id);
            let Some(letter) = id.and_then(|id| function.dead_letters.remove(&id)) else {
                return false;
            };
            if redrive {
                function.enqueue(&letter.request_id, &letter.payload, Instant::now());
            }
            true
        })
    }

    fn timer_status(&self, timer: &str) -> Answer<'_, Option<String>> {
        self.answer(timer.into(), |function| function.timer_status.clone())
    }

    fn set_timer_status(&self, timer: &str, status: String) -> Answer<'_, ()> {
        self.answer(timer.into(), |function| function.timer_status = Some(status))
    }

    fn take_volatile(&self, function: &str, take: &mut dyn FnMut(&[u8]) -> bool) {
        self.with(function.into(), |function| {
            let waiting =
                function.rows.iter().filter(|(_, row)| row.lane == Lane::Event && !row.is_held());
            let taken: Vec<i64> =
                waiting.filter(|(_, row)| take(&row.payload)).map(|(id, _)| *id).collect();
            for id in taken {
                function.take(id);
            }
        });
    }
}
