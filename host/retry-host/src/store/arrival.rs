//! New events on their way into a store.

use super::claim::Letter;
use std::time::Duration;

/// Events that are stored together or not at all.
pub(crate) struct Arrival {
    pub events: Vec<NewEvent>,
    pub limits: Limits,
    /// They fall due, and begin to age, after this.
    pub delay: Duration,
    /// Only a single event can have one.
    pub key: Option<Vec<u8>>,
    /// Makes them dead letters at once.
    pub refusal: Option<Refusal>,
}

pub(crate) struct Refusal {
    pub letter: Letter,
    /// One for each event.
    pub records: Vec<Vec<u8>>,
    /// If not, the records are stored only for another worker's destination.
    pub has_destination: bool,
}

pub(super) struct NewLetter<'a> {
    pub event: &'a NewEvent,
    pub key: Option<&'a [u8]>,
    pub letter: &'a Letter,
}

pub(crate) struct NewEvent {
    pub request_id: String,
    pub payload: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub capacity: u64,
    /// Without one, records count toward `capacity`.
    pub record_capacity: Option<u64>,
}

impl Limits {
    pub(crate) const DEFAULT: Self = Self { capacity: 1_000_000, record_capacity: None };

    /// The rows that count toward `capacity`.
    pub(crate) fn used(&self, backlog: u64, records: u64) -> u64 {
        if self.record_capacity.is_some() { backlog.saturating_sub(records) } else { backlog }
    }

    pub(crate) fn have_room(&self, added: u64, backlog: u64, records: u64) -> bool {
        self.used(backlog, records).saturating_add(added) <= self.capacity
            && self.record_capacity.is_none_or(|most| records.min(backlog) < most)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Stored,
    Full,
    /// The event with this request id has the same key.
    Duplicate(String),
}
