//! A broker's queue in memory, for tests.

use super::{QueueMessage, QueueRules, QueueSource};
use crate::{BoxError, InvocationRecord};
use retry_runtime::{ClassifyExt, RetryPolicy};
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

/// A [`QueueSource`] for tests. Clones are the same queue, so a second trigger on it acts like a
/// restart or like another worker. It keeps tokio's time, so it works under a paused clock.
///
/// Its default policy is Azure Queue Storage's: five attempts with no wait between them.
///
/// ```
/// # use retry_host::*;
/// # async fn ship(_: u32, _: InvocationContext) -> Result<(), BoxError> { Ok(()) }
/// # #[tokio::main] async fn main() -> Result<(), Error> {
/// let queue = MemoryQueue::new();
/// let trigger = QueueTrigger::builder("ship", queue.clone(), ship).start().await?;
/// queue.push("7");
/// queue.push("seven");
/// queue.drained().await;
/// assert_eq!(queue.poisoned(), [b"seven"]);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct MemoryQueue {
    state: watch::Sender<State>,
    visibility_timeout: Duration,
}

#[derive(Debug, Default)]
struct State {
    messages: BTreeMap<Place, Stored>,
    poisoned: Vec<Vec<u8>>,
    places_given: u64,
}

/// When a message is next visible, and a number that no other place has. A message moves each time
/// that it is hidden, so its place is also its receipt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(Instant, u64);

#[derive(Debug)]
struct Stored {
    id: String,
    body: Vec<u8>,
    sent: Instant,
    deliveries: u32,
}

impl State {
    fn put(&mut self, message: Stored, hidden_for: Duration) -> Place {
        self.places_given += 1;
        let place = Place(Instant::now() + hidden_for, self.places_given);
        self.messages.insert(place, message);
        place
    }
}

impl MemoryQueue {
    /// An empty queue.
    #[must_use]
    pub fn new() -> Self {
        Self { state: watch::Sender::default(), visibility_timeout: Duration::from_secs(30) }
    }

    /// How long a message stays hidden once its trigger is gone; 30 seconds by default.
    #[must_use]
    pub fn with_visibility_timeout(self, timeout: Duration) -> Self {
        Self { visibility_timeout: timeout.min(Duration::from_hours(365 * 24)), ..self }
    }

    /// Sends a message.
    pub fn push(&self, body: impl Into<Vec<u8>>) {
        let id = uuid::Uuid::new_v4().to_string();
        let message = Stored { id, body: body.into(), sent: Instant::now(), deliveries: 0 };
        self.state.send_modify(|state| _ = state.put(message, Duration::ZERO));
    }

    /// Waits until every message has succeeded or has been poisoned.
    pub async fn drained(&self) {
        // This cannot fail while `self` holds a sender.
        let _ = self.state.subscribe().wait_for(|state| state.messages.is_empty()).await;
    }

    /// The messages in the poison queue, oldest first.
    #[must_use]
    pub fn poisoned(&self) -> Vec<Vec<u8>> {
        self.state.borrow().poisoned.clone()
    }

    /// Hides the message anew, or removes it.
    fn settle(&self, place: &mut Place, hidden_for: Option<Duration>) -> Result<(), BoxError> {
        let is_held = self.state.send_if_modified(|state| {
            let Some(message) = state.messages.remove(place) else { return false };
            if let Some(time) = hidden_for {
                *place = state.put(message, time);
            }
            true
        });
        Ok(is_held.then_some(()).ok_or("the message has been delivered again").permanent()?)
    }

    fn take_visible(&self, limit: usize) -> Vec<QueueMessage<Place>> {
        let (now, mut taken) = (Instant::now(), Vec::new());
        self.state.send_if_modified(|state| {
            let visible = state.messages.keys().take_while(|place| place.0 <= now);
            for place in visible.take(limit).copied().collect::<Vec<_>>() {
                let Some(mut stored) = state.messages.remove(&place) else { continue };
                stored.deliveries = stored.deliveries.saturating_add(1);
                let (id, body) = (stored.id.clone(), stored.body.clone());
                let (count, age) = (stored.deliveries, now.duration_since(stored.sent));
                let receipt = state.put(stored, self.visibility_timeout);
                taken.push(QueueMessage::new(id, body, count, receipt).with_age(age));
            }
            !taken.is_empty()
        });
        taken
    }
}

impl Default for MemoryQueue {
    fn default() -> Self {
        Self::new()
    }
}

impl QueueSource for MemoryQueue {
    type Receipt = Place;

    async fn open(&mut self, _: Option<usize>) -> Result<QueueRules, BoxError> {
        if self.visibility_timeout.is_zero() {
            Err("with a visibility timeout of zero no message is hidden; raise it").permanent()?;
        }
        let rules = QueueRules::new(RetryPolicy::fixed_delay(4, Duration::ZERO));
        let rules = rules.with_visibility_timeout(self.visibility_timeout);
        // A `receive` from this queue never has messages in transit, so shutdown need not wait for
        // one.
        Ok(QueueRules { receive_grace: Duration::ZERO, is_durable: false, ..rules })
    }

    async fn receive(&self, limit: usize) -> Result<Vec<QueueMessage<Place>>, BoxError> {
        let mut changes = self.state.subscribe();
        loop {
            let taken = self.take_visible(limit);
            if !taken.is_empty() {
                return Ok(taken);
            }
            let next = changes.borrow_and_update().messages.keys().next().copied();
            match next {
                Some(Place(visible, _)) => _ = timeout_at(visible, changes.changed()).await,
                None => changes.changed().await?,
            }
        }
    }

    async fn keep_hidden(&self, message: &mut QueueMessage<Place>) -> Result<(), BoxError> {
        self.settle(message.receipt_mut(), Some(self.visibility_timeout))
    }

    async fn complete(&self, message: &mut QueueMessage<Place>) -> Result<(), BoxError> {
        self.settle(message.receipt_mut(), None)
    }

    async fn retry(
        &self,
        message: &mut QueueMessage<Place>,
        wait: Duration,
    ) -> Result<(), BoxError> {
        self.settle(message.receipt_mut(), Some(wait))
    }

    async fn poison(
        &self,
        message: &mut QueueMessage<Place>,
        _: &InvocationRecord,
    ) -> Result<(), BoxError> {
        self.state.send_modify(|state| state.poisoned.push(message.body().to_vec()));
        Ok(())
    }
}
