//! The messages that wait only for a destination to take their record.
//!
//! That wait can outlast the broker's `consumer_timeout`, or the connection. The broker then delivers
//! the message again. If it comes to this worker, the new delivery takes the old one's place, so that
//! the handler does not run again and the poison queue gets no second copy.

use crate::receipt::{Message, Tag};
use lapin::BasicProperties;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// One such message. It may have no id, so it is known by its properties and its body.
pub(crate) struct Finished {
    properties: BasicProperties,
    body_hash: u64,
    /// Its latest delivery.
    tag: Mutex<Tag>,
}

impl Finished {
    pub(crate) fn tag(&self) -> Tag {
        locked(&self.tag).clone()
    }
}

#[derive(Default)]
pub(crate) struct FinishedList {
    /// An entry ends with its message's receipt.
    entries: Mutex<Vec<Weak<Finished>>>,
    hasher: RandomState,
}

impl FinishedList {
    pub(crate) fn add(&self, message: &mut Message) {
        let (body_hash, receipt) = (self.hasher.hash_one(message.body()), message.receipt_mut());
        let (properties, tag) = (receipt.envelope.unchanged(), Mutex::new(receipt.tag()));
        let entry = receipt.finished.insert(Arc::new(Finished { properties, body_hash, tag }));
        let mut entries = locked(&self.entries);
        entries.retain(|entry| entry.strong_count() > 0);
        entries.push(Arc::downgrade(entry));
    }

    /// Returns whether `new` is one of them come again, and has taken its place.
    pub(crate) fn take_in(&self, new: &Message) -> bool {
        let receipt = new.receipt();
        if !receipt.envelope.is_redelivered {
            return false;
        }
        let (properties, body_hash) =
            (receipt.envelope.unchanged(), self.hasher.hash_one(new.body()));
        let old = locked(&self.entries).iter().filter_map(Weak::upgrade).find(|old| {
            old.body_hash == body_hash && old.properties == properties && !old.tag().link.is_open()
        });
        old.map(|old| *locked(&old.tag) = receipt.tag()).is_some()
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
