//! The messages that wait only for a destination to take their record.
//!
//! That wait can outlast the broker's `consumer_timeout`, or the connection. The broker then delivers
//! the message again. If it comes to this worker, the new delivery takes the old one's place, so that
//! the handler does not run again and the poison queue gets no second copy.

use crate::receipt::{Message, Tag};
use lapin::BasicProperties;
use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;
use tokio::time::Instant;

/// How long a message is remembered whose record was taken while the broker had it back.
const MEMORY: Duration = Duration::from_mins(10);
/// A quorum queue drops a message at its delivery limit. So one that has come again this often is
/// first replaced by a copy, which the queue counts from zero.
const MOST_REDELIVERIES: u64 = 3;

/// A message may have no id, so it is known by a hash of its body and by its properties.
type Likeness = (u64, BasicProperties);

/// One such message.
pub(crate) struct Finished {
    likeness: Likeness,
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
    lists: Mutex<Lists>,
    hasher: RandomState,
}

#[derive(Default)]
struct Lists {
    /// An entry ends with its message's receipt.
    waiting: Vec<Weak<Finished>>,
    /// Those that need only be acknowledged when they come again, and since when.
    done: VecDeque<(Likeness, Instant)>,
}

impl FinishedList {
    fn likeness(&self, message: &Message) -> Likeness {
        (self.hasher.hash_one(message.body()), message.receipt().envelope.as_sent())
    }

    pub(crate) fn add(&self, message: &mut Message) {
        let (likeness, receipt) = (self.likeness(message), message.receipt_mut());
        let entry = Arc::new(Finished { likeness, tag: Mutex::new(receipt.tag()) });
        let waiting = &mut locked(&self.lists).waiting;
        waiting.retain(|entry| entry.strong_count() > 0);
        waiting.push(Arc::downgrade(&entry));
        (receipt.finished, receipt.counted) = (Some(entry), None);
    }

    /// The message's record has been taken. If its delivery is lost, this remembers to acknowledge the
    /// next one, and returns true.
    pub(crate) fn acknowledge_later(&self, message: &Message) -> bool {
        let mut lists = locked(&self.lists);
        let Some(entry) = message.receipt().finished.as_ref().filter(|it| !it.tag().link.is_open())
        else {
            return false;
        };
        lists.waiting.retain(|other| other.as_ptr() != Arc::as_ptr(entry));
        lists.forget_old();
        lists.done.push_back((entry.likeness.clone(), Instant::now()));
        true
    }

    /// Returns whether `new` is one of them come again, and has been dealt with.
    pub(crate) fn take_in(&self, new: &mut Message) -> bool {
        if !new.receipt().envelope.was_interrupted() {
            return false;
        }
        let (likeness, receipt) = (self.likeness(new), new.receipt_mut());
        let mut lists = locked(&self.lists);
        lists.forget_old();
        if let Some(index) = lists.done.iter().position(|(done, _)| *done == likeness) {
            lists.done.remove(index);
            tokio::spawn(receipt.tag().acknowledge());
            return true;
        }
        let mut waiting = lists.waiting.iter().filter_map(Weak::upgrade);
        let Some(old) = waiting.find(|old| old.likeness == likeness && !old.tag().link.is_open())
        else {
            return false;
        };
        if receipt.envelope.brokers_count() >= MOST_REDELIVERIES {
            receipt.envelope.excuse();
            return false;
        }
        *locked(&old.tag) = receipt.tag();
        true
    }
}

impl Lists {
    fn forget_old(&mut self) {
        while self.done.pop_front_if(|(_, since)| since.elapsed() >= MEMORY).is_some() {}
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
