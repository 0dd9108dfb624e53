//! Finds the message that crashes its worker, on a broker that only counts deliveries.
//!
//! A message that is past its count was last held by a worker that was lost, and may not be the
//! cause. It is a suspect, and gets two more deliveries in which it runs alone. A crash still costs
//! a delivery to the suspects that wait for their turn. So they go by their ids, upward in the first
//! of those deliveries and downward in the second: those that came after the cause now come before it.

use super::{QueueMessage, QueueRules};
use crate::lock::locked;
use std::cmp::Ordering;
use std::sync::{Arc, Mutex};
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};
use tokio_util::sync::{CancellationToken, DropGuard};

pub(super) struct Turns {
    /// Held for reading by each ordinary delivery until it is settled, and for writing by a suspect.
    gate: Arc<RwLock<()>>,
    /// Cancelled when the latest suspect has been settled.
    last_suspect: Mutex<CancellationToken>,
}

/// A delivery's right to run.
#[expect(dead_code, reason = "the guards are held for their drop")]
pub(super) enum Turn {
    Shared(OwnedRwLockReadGuard<()>),
    Alone(OwnedRwLockWriteGuard<()>, DropGuard),
}

impl Turns {
    pub(super) fn new() -> Self {
        let none = CancellationToken::new();
        none.cancel();
        Self { gate: Arc::default(), last_suspect: Mutex::new(none) }
    }

    pub(super) fn after_suspects(&self) -> impl Future<Output = ()> + use<> {
        locked(&self.last_suspect).clone().cancelled_owned()
    }

    /// Takes a place behind every suspect so far, at once. The future waits for that place.
    pub(super) fn take(&self, is_alone: bool) -> impl Future<Output = Turn> + use<> {
        let (gate, mut last) = (Arc::clone(&self.gate), locked(&self.last_suspect));
        let earlier = last.clone();
        let own = is_alone.then(|| {
            *last = CancellationToken::new();
            last.clone().drop_guard()
        });
        async move {
            earlier.cancelled().await;
            match own {
                Some(own) => Turn::Alone(gate.write_owned().await, own),
                None => Turn::Shared(gate.read_owned().await),
            }
        }
    }
}

/// Puts the suspects of a batch first, in the order of their turns. The others keep their order.
pub(super) fn sort<R>(messages: &mut [QueueMessage<R>], rules: &QueueRules) {
    messages.sort_by(|one, other| {
        let [own, others] =
            [one, other].map(|message| rules.deliveries_past(message.delivery_count));
        others.cmp(&own).then_with(|| match own {
            0 => Ordering::Equal,
            1 => one.id.cmp(&other.id),
            _ => other.id.cmp(&one.id),
        })
    });
}
