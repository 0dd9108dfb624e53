//! Receives messages as handlers' slots come free. It takes none that could not start at once,
//! because the broker counts every delivery.

use super::delivery::Consumer;
use super::held::CALL_LIMIT;
use super::{QueueMessage, QueueSource, turns};
use crate::Error;
use crate::backoff::Failures;
use crate::fault::Fault;
use crate::report::{self, Subject};
use crate::runtime_private::caught;
use retry_runtime::ErrorClass;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, OwnedSemaphorePermit, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::TaskTracker;

const MOST_RECEIVES: usize = 32;
/// How long a receive waits for further free slots, so that it can ask for a full batch.
const LINGER: Duration = Duration::from_millis(5);

struct Receivers<S> {
    consumer: Arc<Consumer<S>>,
    /// The most messages to ask for at a time.
    batch: usize,
    /// One receiver gathers slots at a time, or each would get only part of a batch.
    gathering: Mutex<()>,
    /// Whether the last receive got all that it asked for. Otherwise one receiver is enough.
    is_busy: watch::Sender<bool>,
    deliveries: TaskTracker,
}

/// Runs the trigger until it has stopped and holds no message.
pub(super) async fn run<S: QueueSource>(consumer: Arc<Consumer<S>>) -> Result<(), Error> {
    let slots = consumer.slots.available_permits();
    let batch = consumer.rules.batch_size.map_or(slots, |size| size.min(slots));
    let receivers = Arc::new(Receivers {
        consumer: Arc::clone(&consumer),
        batch,
        gathering: Mutex::new(()),
        is_busy: watch::Sender::new(false),
        deliveries: TaskTracker::new(),
    });
    let mut tasks = JoinSet::new();
    for index in 0..(slots / batch).min(MOST_RECEIVES) {
        tasks.spawn(Arc::clone(&receivers).receive(index == 0));
    }
    let result = tasks.join_all().await.into_iter().collect();
    let _ = timeout(CALL_LIMIT, caught(consumer.source.stop_receiving())).await;
    receivers.deliveries.close();
    receivers.deliveries.wait().await;
    let _ = timeout(CALL_LIMIT, caught(consumer.source.close())).await;
    result
}

impl<S: QueueSource> Receivers<S> {
    async fn receive(self: Arc<Self>, is_first: bool) -> Result<(), Error> {
        let Consumer { function, source, rules, stop, .. } = &*self.consumer;
        let mut failures = Failures::default();
        // After a crash, suspects may be at the head of the queue. They are taken one at a time, so
        // that none loses a delivery to another's crash.
        let mut is_wary = is_first && rules.is_durable && rules.extra_deliveries > 0;
        loop {
            let ready = async {
                let slots = self.free_slots(is_first, if is_wary { 1 } else { self.batch }).await;
                self.consumer.turns.after_suspects().await;
                slots
            };
            let Some(Some(slots)) = stop.unless_requested(ready).await else { break };
            let (limit, began) = (slots.num_permits(), Instant::now());
            let mut call = pin!(caught(async { source.receive(limit).await }));
            let answer = match stop.unless_requested(&mut call).await {
                Some(answer) => answer,
                // A stop was requested. The broker may already have counted the messages that are
                // in transit, so this waits briefly to receive and run them.
                None => match timeout_at(began + rules.receive_grace, call).await {
                    Ok(answer) => answer,
                    Err(_) => break,
                },
            };
            let fault = match answer {
                Ok(Ok(messages)) => {
                    failures = Failures::default();
                    let is_past =
                        |one: &QueueMessage<_>| rules.deliveries_past(one.delivery_count) > 0;
                    is_wary &= messages.iter().all(is_past);
                    self.is_busy.send_replace(!is_wary && messages.len() >= limit);
                    self.start(messages, slots).await;
                    continue;
                }
                Ok(Err(error)) => Fault::from_error(error),
                Err(panic) => Fault::new(ErrorClass::Permanent, "Runtime.Panic", panic.message()),
            };
            drop(slots);
            self.is_busy.send_replace(false);
            let cause = &fault.payload.error_message;
            report::backend_failed(&function.name, Subject::default(), "receive", cause);
            if fault.class == ErrorClass::Permanent {
                stop.request();
                return Err(Error::source_failed(&function.name, cause));
            }
            failures.wait(stop).await;
        }
        Ok(())
    }

    async fn start(
        &self,
        mut messages: Vec<QueueMessage<S::Receipt>>,
        mut slots: OwnedSemaphorePermit,
    ) -> Option<()> {
        turns::sort(&mut messages, &self.consumer.rules);
        for message in messages {
            let slot = match slots.split(1) {
                Some(slot) => slot,
                // The source returned more than it was asked for.
                None => Arc::clone(&self.consumer.slots).acquire_owned().await.ok()?,
            };
            let consumer = Arc::clone(&self.consumer);
            let turn = consumer.turns.take(consumer.rules.runs_alone(message.delivery_count));
            self.deliveries.spawn(async move { consumer.deliver(message, slot, turn).await });
        }
        Some(())
    }

    /// Waits for at least one slot, and takes up to `most`.
    async fn free_slots(&self, is_first: bool, most: usize) -> Option<OwnedSemaphorePermit> {
        // A source that answers without ever waiting must not keep the thread.
        tokio::task::coop::consume_budget().await;
        if !is_first {
            self.is_busy.subscribe().wait_for(|is_busy| *is_busy).await.ok()?;
        }
        let _gathering = self.gathering.lock().await;
        let free = &self.consumer.slots;
        let mut slots = Arc::clone(free).acquire_owned().await.ok()?;
        let rest = u32::try_from(most - 1).ok()?;
        if self.consumer.rules.batch_size.is_some()
            && let Ok(more) = timeout(LINGER, Arc::clone(free).acquire_many_owned(rest)).await
        {
            slots.merge(more.ok()?);
            return Some(slots);
        }
        let available = u32::try_from(free.available_permits()).ok()?;
        if let Ok(more) = Arc::clone(free).try_acquire_many_owned(rest.min(available)) {
            slots.merge(more);
        }
        Some(slots)
    }
}
