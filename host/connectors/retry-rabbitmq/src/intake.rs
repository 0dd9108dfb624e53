//! Decides which messages the trigger gets next, so that a crash is charged only to its cause.
//!
//! A message that the broker redelivers was held by a worker that was lost. It does not run, but is
//! replaced by a copy that counts the interruption. So the count does not depend on the kind of
//! queue, and the broker's own never grows. After two interruptions the copy goes to a queue of
//! suspects. They run in groups, while the subscription rests and nothing else is held. The groups
//! shrink with each further interruption, until a message runs alone.

use crate::Error;
use crate::queues::Queues;
use crate::receipt::{self, Message};
use crate::subscription::Subscription;
use futures_util::future::join_all;
use lapin::message::Delivery;
use std::collections::VecDeque;
use tokio_util::task::TaskTracker;

pub(crate) struct Intake {
    subscription: Subscription,
    /// Read from the broker, and not yet given to the trigger.
    waiting: VecDeque<Message>,
    /// Counts the messages that are held, those of earlier connections too. It is closed.
    in_hand: TaskTracker,
    concurrency: usize,
}

impl Intake {
    pub(crate) fn new(
        subscription: Subscription,
        in_hand: TaskTracker,
        concurrency: usize,
    ) -> Self {
        Self { subscription, waiting: VecDeque::new(), in_hand, concurrency }
    }

    /// After an error the subscription is over.
    pub(crate) async fn next(
        &mut self,
        queues: &Queues,
        limit: usize,
    ) -> Result<Vec<Message>, Error> {
        while self.waiting.is_empty() || !self.subscription.link.is_open() {
            // What a closed channel delivered will come again, so it must not run now.
            self.waiting.clear();
            if self.subscription.is_consuming() {
                let deliveries = self.fetch(queues, limit).await?;
                self.admit(queues, deliveries);
            } else {
                self.gather_suspects(queues).await?;
            }
            self.replace_unready(queues).await?;
        }
        Ok(self.waiting.drain(..limit.min(self.waiting.len())).collect())
    }

    /// Ends the subscription if there are suspects.
    async fn fetch(&mut self, queues: &Queues, limit: usize) -> Result<Vec<Delivery>, Error> {
        let mut has_suspects = queues.has_suspects.subscribe();
        tokio::select! {
            biased;
            _ = has_suspects.wait_for(|has_any| *has_any) => {}
            next = self.subscription.next(limit) => return next,
        }
        Ok(self.subscription.cancel().await)
    }

    /// Takes the next group of suspects, or subscribes again if there is none. No handler runs
    /// meanwhile, so a message that is looked at and put back is not hit by another's crash.
    async fn gather_suspects(&mut self, queues: &Queues) -> Result<(), Error> {
        self.in_hand.wait().await;
        queues.has_suspects.send_replace(false);
        while self.waiting.len() < self.share()
            && let Some(delivery) = self.subscription.get(&queues.alone.queue).await?
        {
            self.admit(queues, vec![delivery]);
        }
        if self.waiting.is_empty() {
            return self.subscription.consume(&queues.name).await;
        }
        let is_too_large = self.waiting.len() > self.share();
        if let Some(last) = self.waiting.back_mut() {
            last.receipt_mut().is_one_too_many = is_too_large;
        }
        Ok(())
    }

    /// The size that the group of waiting suspects may have.
    fn share(&self) -> usize {
        let shares = self.waiting.iter().map(|one| one.receipt().envelope.share(self.concurrency));
        shares.min().unwrap_or(1)
    }

    fn admit(&mut self, queues: &Queues, deliveries: Vec<Delivery>) {
        let read = |delivery| receipt::read(delivery, &self.subscription.link, &self.in_hand);
        self.waiting
            .extend(deliveries.into_iter().map(read).filter(|new| !queues.finished.take_in(new)));
    }

    /// A message whose copy the broker does not take runs as it is. A broker that is short of memory
    /// takes none until its queues have been worked off.
    async fn replace_unready(&mut self, queues: &Queues) -> Result<(), Error> {
        let unready = self.waiting.iter_mut().filter(|one| one.receipt().is_unready());
        let unready: Vec<_> = unready.collect();
        if !unready.is_empty() && queues.publisher.is_heard().await {
            join_all(unready.into_iter().map(|message| queues.hand_back(message))).await;
            self.waiting.retain(|message| !message.receipt().is_acknowledged);
            return queues.refusal.borrow().clone().map_or(Ok(()), Err);
        }
        Ok(())
    }

    /// Ends the subscription. What the trigger has not seen goes back as copies, because the broker
    /// would mark it as redelivered.
    pub(crate) async fn hand_back(&mut self, queues: &Queues) {
        let deliveries = self.subscription.cancel().await;
        self.admit(queues, deliveries);
        self.waiting.retain(|message| !message.receipt().is_acknowledged);
        join_all(self.waiting.iter_mut().map(|message| queues.hand_back(message))).await;
    }

    /// Closes the connection, once the broker has passed every acknowledgement on to the queue.
    ///
    /// It keeps them in the channel while a quorum queue is behind, and drops them if that is closed.
    /// AMQP has no answer to an acknowledgement. But a request for a message is answered only when the
    /// queue has caught up, so this makes one, and hands back what it gets.
    pub(crate) async fn close(mut self, queues: &Queues) {
        if self.subscription.link.may_keep_acknowledgements()
            && let Ok(delivery) = self.subscription.get(&queues.name).await
        {
            self.waiting.clear();
            self.admit(queues, Vec::from_iter(delivery));
            self.hand_back(queues).await;
        }
        self.subscription.link.close().await;
    }
}
