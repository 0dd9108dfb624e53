//! The queues that the source keeps beside the user's, and how a message gets into each.

use crate::finished::FinishedList;
use crate::publisher::{Publisher, Target};
use crate::receipt::{self, Message, Receipt};
use crate::{Error, waits};
use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable};
use retry_host::InvocationRecord;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, watch};

pub(crate) struct Queues {
    pub name: String,
    pub publisher: Arc<Publisher>,
    pub poison: Target,
    /// Holds the suspects that run a few at a time.
    pub few: Target,
    /// Holds those that must run alone. They are taken from it one at a time, so one that is
    /// redelivered from it was the only one that its worker held.
    pub alone: Target,
    /// Whether one of those two may hold a message.
    pub has_suspects: watch::Sender<bool>,
    /// Why messages cannot be put back. `receive` returns it, which stops the trigger.
    pub refusal: watch::Sender<Option<Error>>,
    pub finished: FinishedList,
    waits_used: Mutex<BTreeSet<String>>,
}

impl Queues {
    pub(crate) fn new(name: &str, poison_queue: &str, publisher: Publisher) -> Self {
        let is_users = poison_queue != format!("{name}-poison");
        Self {
            name: name.to_owned(),
            publisher: Arc::new(publisher),
            poison: Target { is_users, ..quorum(poison_queue.to_owned()) },
            few: quorum(format!("{name}-wait-few")),
            alone: quorum(format!("{name}-wait-alone")),
            has_suspects: watch::Sender::default(),
            refusal: watch::Sender::default(),
            finished: FinishedList::default(),
            waits_used: Mutex::default(),
        }
    }

    /// The queue for a wait of `millis`, which from now on counts as used.
    pub(crate) async fn wait(&self, millis: u64) -> Target {
        let queue = waits::queue_name(&self.name, millis);
        self.waits_used.lock().await.insert(queue.clone());
        self.wait_named(queue)
    }

    pub(crate) async fn waits_used(&self) -> Vec<Target> {
        self.waits_used.lock().await.iter().map(|queue| self.wait_named(queue.clone())).collect()
    }

    fn wait_named(&self, queue: String) -> Target {
        Target { queue, arguments: waits::queue_arguments(&self.name), is_users: false }
    }

    pub(crate) async fn look_for_suspects(&self) -> Result<(), Error> {
        for suspects in [&self.few, &self.alone] {
            if self.publisher.ensure(suspects).await?.message_count() > 0 {
                self.has_suspects.send_replace(true);
            }
        }
        Ok(())
    }

    /// Has a message that ran come back after `wait`. If only its record is missing, that is no retry.
    pub(crate) async fn retry(&self, message: &mut Message, wait: Duration) -> Result<(), Error> {
        let millis = waits::millis(wait);
        let Receipt { envelope, finished, .. } = message.receipt();
        let properties = match finished {
            Some(_) => envelope.for_handing_back(millis),
            None => envelope.for_retry(millis),
        };
        self.replace(message, self.wait(millis).await, properties).await
    }

    /// Has a message that did not run come back, with what is known of it so far.
    pub(crate) async fn hand_back(&self, message: &mut Message) -> Result<(), Error> {
        let envelope = &message.receipt().envelope;
        if envelope.is_suspect() {
            let properties = envelope.for_suspects();
            let suspects = if envelope.must_run_alone() { &self.alone } else { &self.few };
            self.replace(message, suspects.clone(), properties).await?;
            self.has_suspects.send_replace(true);
            return Ok(());
        }
        let millis = waits::millis(envelope.wait_left);
        let properties = envelope.for_handing_back(millis);
        self.replace(message, self.wait(millis).await, properties).await
    }

    /// Acknowledges the message once `target` has taken its copy.
    async fn replace(
        &self,
        message: &mut Message,
        target: Target,
        properties: BasicProperties,
    ) -> Result<(), Error> {
        match receipt::copy(message, &self.publisher, target, properties).await {
            Ok(true) => message.receipt_mut().acknowledge().await,
            Ok(false) => Err(Error::transient("the broker did not take the copy for a wait queue")),
            Err(error) => {
                // This stops the trigger. The message would otherwise stay unacknowledged, and a
                // few such messages would stall the queue.
                if error.is_permanent() && message.receipt().tag().link.is_open() {
                    self.refusal.send_replace(Some(error.clone()));
                }
                Err(error)
            }
        }
    }

    pub(crate) async fn poison(
        &self,
        message: &mut Message,
        record: &InvocationRecord,
    ) -> Result<(), Error> {
        let properties = message.receipt().envelope.for_poison(record);
        if receipt::copy(message, &self.publisher, self.poison.clone(), properties).await? {
            return Ok(());
        }
        // The error is permanent, so that the trigger sends the message to a wait queue. If it were
        // held here it would block others.
        let queue = &self.poison.queue;
        Err(Error::permanent(format_args!(
            "{queue:?} did not take the copy; that queue may be full"
        )))
    }
}

pub(crate) fn quorum(queue: String) -> Target {
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
    // By default the queue would drop a message that has been looked at and put back 20 times.
    arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(i32::MAX));
    Target { queue, arguments, is_users: false }
}
