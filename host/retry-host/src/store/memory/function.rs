//! One function's rows in the memory store.

mod events;

use super::letters::Letters;
use super::timer_records::TimerRecords;
use super::workers::Workers;
use crate::store::exchange::{
    Exchange, Grant, LEFT_TO_OTHERS, Lane, Lease, NewLetter, NewRecord, Order, Reply, Request,
    Settlement, up_to_bytes,
};
use crate::store::list::{History, List, Listed, Page, Tally};
use crate::store::numbers::{age, micros, span};
use crate::store::row::{Hold, RowState, Settled, Situation, by_precedence};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound::{Excluded, Included};
use std::time::Duration;

#[derive(Default)]
pub(super) struct Function {
    pub last_id: i64,
    rows: BTreeMap<i64, Row>,
    /// For each lane, the rows that no worker holds, in the order that they fall due.
    due: [BTreeSet<(i64, i64)>; 3],
    /// For each lane, the rows that workers hold, oldest first.
    held: [BTreeSet<(i64, i64)>; 3],
    /// The waiting events whose place in `due` does not tell their age, oldest first.
    put_back: BTreeSet<(i64, i64)>,
    /// The ids of the events that have keys.
    keys: HashMap<Box<[u8]>, i64>,
    pub is_paused: bool,
    /// When the present pause began.
    paused_at: i64,
    pauses: Vec<(i64, i64)>,
    pub workers: Workers,
    pub letters: Letters,
    pub timer_status: Option<String>,
    /// The worker that has the timer's lock.
    pub timer_lock: Option<i64>,
    pub timer_records: TimerRecords,
}

struct Row {
    state: RowState,
    request_id: Box<str>,
    payload: Box<[u8]>,
    progress: Box<str>,
    key: Option<Box<[u8]>>,
}

impl Row {
    fn is_held(&self) -> bool {
        matches!(self.state.hold, Hold::Held(_))
    }

    fn listed(&self, id: i64) -> Listed {
        Listed {
            id,
            request_id: self.request_id.to_string(),
            payload: self.payload.to_vec(),
            notes: self.progress.to_string(),
            lane: self.state.lane,
            kept_for: None,
            history: History::default(),
        }
    }
}

impl Function {
    fn put(&mut self, id: i64, mut row: Row) {
        self.due[row.state.lane as usize].insert((row.state.due_at, id));
        if row.state.lane != Lane::Event {
            row.key = None;
        } else if row.state.due_at != row.state.enqueued_at {
            self.put_back.insert((row.state.enqueued_at, id));
        }
        self.keys.extend(row.key.clone().map(|key| (key, id)));
        self.rows.insert(id, row);
    }

    fn take(&mut self, id: i64) -> Option<Row> {
        let row = self.rows.remove(&id)?;
        if row.is_held() {
            self.held[row.state.lane as usize].remove(&(row.state.enqueued_at, id));
        } else {
            self.due[row.state.lane as usize].remove(&(row.state.due_at, id));
            self.put_back.remove(&(row.state.enqueued_at, id));
        }
        if let Some(key) = &row.key {
            self.keys.remove(key);
        }
        Some(row)
    }

    fn enqueue(&mut self, request_id: &str, payload: &[u8], key: Option<&[u8]>, state: RowState) {
        self.last_id += 1;
        let row = Row {
            state,
            request_id: request_id.into(),
            payload: payload.into(),
            progress: Box::default(),
            key: key.map(Box::from),
        };
        self.put(self.last_id, row);
    }

    pub(super) fn exchange(&mut self, exchange: &Exchange, now: i64) -> Reply {
        let mut settled = Settled::default();
        for settlement in by_precedence(&exchange.settlements) {
            self.settle(settlement, &mut settled, now);
        }
        let live_keys = exchange.keys().filter_map(|key| {
            let first = self.rows.get(self.keys.get(key)?)?;
            Some((key.to_vec(), first.request_id.to_string()))
        });
        let admissions = exchange.admit(self.rows.len() as u64, live_keys.collect());
        for (arrival, event) in exchange.admitted(&admissions) {
            let state = RowState::new(now + micros(arrival.delay));
            self.enqueue(&event.request_id, &event.payload, arrival.key.as_deref(), state);
        }
        let destinations = self.workers.destinations(now);
        let (letters, records) = exchange.refused(&admissions, destinations);
        for NewLetter { event, key, letter } in letters {
            self.last_id += 1;
            let event = (&*event.request_id, &*event.payload, key);
            self.letters.add(self.last_id, event, &RowState::new(now), letter, now);
        }
        for NewRecord { lane, request_id, payload } in records.into_iter().chain(settled.records) {
            self.enqueue(request_id, payload, None, RowState { lane, ..RowState::new(now) });
        }
        let mut grants = Vec::new();
        if let Some(order) = &exchange.order {
            self.workers.living.insert(order.worker, order.settings);
            let situation = Situation { now, pauses: self.pauses.clone(), destinations };
            grants.extend(
                order.requests.iter().map(|request| self.grant(order, request, &situation)),
            );
        }
        Reply { admissions, backlog: self.rows.len() as u64, grants, too_late: settled.too_late }
    }

    fn settle<'a>(&mut self, settlement: &'a Settlement, settled: &mut Settled<'a>, now: i64) {
        let Settlement { lease, dead_letter, success, .. } = settlement;
        let found = self.rows.get(&lease.id).filter(|row| row.state.accepts(settlement));
        if let Some(success) = success
            && !found.is_some_and(|row| row.state.is_held_by(*lease))
        {
            let had_letter = self.letters.take_back(&success.request_id, lease.token);
            settled.note_late(settlement, found.is_some(), had_letter);
        }
        let Some(mut row) = found.is_some().then(|| self.take(lease.id)).flatten() else { return };
        if let Some(letter) = dead_letter {
            self.last_id += 1;
            let event = (&*row.request_id, &*row.payload, row.key.as_deref());
            self.letters.add(self.last_id, event, &row.state, letter, now);
        }
        let Some(state) = row.state.after(settlement, now) else { return };
        let (progress, payload) = settlement.content();
        row.progress = progress.map_or(row.progress, Box::from);
        row.payload = payload.map_or(row.payload, Box::from);
        self.put(lease.id, Row { state, ..row });
    }

    fn grant(&mut self, order: &Order, request: &Request, situation: &Situation) -> Grant {
        let now = situation.now;
        if self.is_paused && request.lane == Lane::Event {
            return Grant { claims: Vec::new(), next_due: None };
        }
        let (mut claims, mut taken, mut bytes) = (Vec::new(), Vec::new(), 0);
        let mut next_due: Option<i64> = None;
        for &(due_at, id) in &self.due[request.lane as usize] {
            let Some(row) = self.rows.get_mut(&id) else { continue };
            let is_refused = row.state.refused_by.contains(&order.worker);
            let free_at = if is_refused { due_at + micros(LEFT_TO_OTHERS) } else { due_at };
            let is_met = claims.len() >= request.rows || bytes >= request.bytes;
            if is_met || free_at > now {
                next_due = Some(next_due.map_or(free_at, |next| next.min(free_at)));
                if is_met || !is_refused {
                    break;
                }
                continue;
            }
            let content =
                (row.request_id.to_string(), row.payload.to_vec(), row.progress.to_string());
            let claim = row.state.claim(Lease { id, token: order.token }, content, situation);
            row.state.hold(order.token);
            bytes += claim.bytes();
            claims.push(claim);
            taken.push((due_at, row.state.enqueued_at, id));
        }
        for (due_at, enqueued_at, id) in taken {
            self.due[request.lane as usize].remove(&(due_at, id));
            self.put_back.remove(&(enqueued_at, id));
            self.held[request.lane as usize].insert((enqueued_at, id));
        }
        let is_met = request.is_met_by(&claims);
        Grant {
            claims,
            next_due: next_due.map(|at| if is_met { Duration::ZERO } else { span(at - now) }),
        }
    }

    /// The rows in each lane.
    pub(super) fn count(&self) -> [u64; 3] {
        [0, 1, 2].map(|lane| (self.due[lane].len() + self.held[lane].len()) as u64)
    }

    pub(super) fn tally(&self, now: i64) -> Tally {
        let ([_, successes, failures], events) = (self.count(), Lane::Event as usize);
        // An event that an operator has put first tells nothing of the others' ages.
        let first_due =
            self.due[events].iter().find(|(due_at, id)| *due_at >= self.rows[id].state.enqueued_at);
        let firsts = [self.held[events].first(), first_due, self.put_back.first()];
        let oldest =
            firsts.into_iter().flatten().map(|(_, id)| self.rows[id].state.enqueued_at).min();
        Tally {
            rows: self.rows.len() as u64,
            running: self.held[events].len() as u64,
            records: successes + failures,
            dead_letters: self.letters.len() as u64,
            oldest_age: age([oldest], now),
            is_paused: self.is_paused,
        }
    }

    pub(super) fn page(&self, page: Page, now: i64) -> Vec<Listed> {
        let ids = (Excluded(page.after), Included(page.last.max(page.after)));
        let rows: &mut dyn Iterator<Item = Listed> = match page.list {
            List::DeadLetters => &mut self.letters.listed(ids, now),
            List::Records => &mut self
                .rows
                .range(ids)
                .filter(|(_, row)| row.state.lane != Lane::Event)
                .map(|(id, row)| row.listed(*id)),
        };
        up_to_bytes(page.bytes, rows.take(page.rows as usize), |row| row.payload.len()).collect()
    }

    /// `None` if the row is gone, or is to be redriven while it has a claim's token or a live key.
    pub(super) fn clear(&mut self, list: List, id: i64, redrive: bool, now: i64) -> Option<()> {
        if list == List::DeadLetters {
            if redrive && self.key_holder(id).is_some() {
                return None;
            }
            let Listed { request_id, payload, history, .. } = self.letters.remove(id)?;
            if redrive {
                self.enqueue(&request_id, &payload, history.key.as_deref(), RowState::new(now));
            }
        } else if redrive {
            self.rows.get(&id).filter(|record| record.state.hold == Hold::Free)?;
            let record = self.take(id)?;
            let state = RowState { due_at: now, ..record.state };
            self.put(id, Row { state, progress: Box::default(), ..record });
        } else {
            self.take(id)?;
        }
        Some(())
    }

    pub(super) fn key_holder(&self, letter: i64) -> Option<String> {
        let holder = self.keys.get(self.letters.key(letter)?)?;
        Some(self.rows.get(holder)?.request_id.to_string())
    }

    pub(super) fn set_paused(&mut self, is_paused: bool, now: i64) {
        match (std::mem::replace(&mut self.is_paused, is_paused), is_paused) {
            (false, true) => self.paused_at = now,
            (true, false) => {
                let oldest = now - micros(self.tally(now).oldest_age.unwrap_or_default());
                self.pauses.retain(|(_, ended)| *ended >= oldest);
                self.pauses.push((self.paused_at, now));
            }
            _ => {}
        }
    }

    pub(super) fn take_waiting(&mut self, take: &mut dyn FnMut(&[u8]) -> bool) {
        if !self.workers.living.is_empty() {
            return;
        }
        let waiting =
            self.rows.iter().filter(|(_, row)| row.state.lane == Lane::Event && !row.is_held());
        let taken: Vec<i64> =
            waiting.filter(|(_, row)| take(&row.payload)).map(|(id, _)| *id).collect();
        for id in taken {
            self.take(id);
        }
    }
}
