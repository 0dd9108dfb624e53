//! Decides which messages the trigger gets next, so that a crash is charged only to its cause.
//!
//! A message that the broker redelivers was held by a worker that was lost. It does not run, but is
//! replaced by a copy that counts the interruption. So the count does not depend on the kind of
//! queue, and the broker's own never grows. After two interruptions the copy goes to a queue of
//! suspects, of which only a few run at a time while the subscription rests. They get fewer with each
//! further interruption, until a message runs alone.

use crate::Error;
use crate::in_hand::InHand;
use crate::queues::Queues;
use crate::receipt::{self, Message};
use crate::subscription::Subscription;
use futures_util::future::join_all;
use lapin::message::Delivery;
use std::collections::VecDeque;

pub(crate) struct Intake {
    subscription: Subscription,
    /// Read from the broker, and not yet given to the trigger.
    waiting: VecDeque<Message>,
    in_hand: InHand,
    concurrency: usize,
    /// How many messages may be held with the latest suspect among them.
    share: usize,
}

impl Intake {
    pub(crate) fn new(subscription: Subscription, in_hand: InHand, concurrency: usize) -> Self {
        Self { subscription, waiting: VecDeque::new(), in_hand, concurrency, share: 1 }
    }

    /// It gives none if all that came was dealt with here. After an error the subscription is over.
    pub(crate) async fn next(
        &mut self,
        queues: &Queues,
        limit: usize,
    ) -> Result<Vec<Message>, Error> {
        if self.waiting.is_empty() || !self.subscription.link.is_open() {
            self.waiting.clear();
            if self.subscription.is_consuming() {
                let deliveries = self.fetch(queues, limit).await?;
                self.admit(queues, deliveries);
            } else {
                self.take_suspect(queues).await?;
            }
            self.replace_unready(queues).await?;
        }
        // What a closed channel delivered will come again, so it must not run now.
        if !self.subscription.link.is_open() {
            self.waiting.clear();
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

    /// Takes the next suspect once there is room for it, or subscribes again if there is none.
    async fn take_suspect(&mut self, queues: &Queues) -> Result<(), Error> {
        self.in_hand.at_most(self.share - 1).await;
        queues.has_suspects.send_replace(false);
        let mut suspect = self.subscription.get(&queues.few.queue).await?;
        if suspect.is_none() {
            self.in_hand.at_most(0).await;
            suspect = self.subscription.get(&queues.alone.queue).await?;
        }
        let Some(suspect) = suspect else { return self.subscription.consume(&queues.name).await };
        self.admit(queues, vec![suspect]);
        if let Some(message) =
            self.waiting.back().filter(|one| !one.receipt().envelope.is_unready())
        {
            self.share = message.receipt().envelope.share(self.concurrency);
            self.in_hand.at_most(self.share).await;
        }
        Ok(())
    }

    fn admit(&mut self, queues: &Queues, deliveries: Vec<Delivery>) {
        for delivery in deliveries {
            let mut message = receipt::read(delivery, &self.subscription.link, &self.in_hand);
            if !queues.finished.take_in(&mut message) {
                self.waiting.push_back(message);
            }
        }
    }

    /// A message whose copy the broker does not take runs as it is. A broker that is short of memory
    /// takes none until its queues have been worked off.
    async fn replace_unready(&mut self, queues: &Queues) -> Result<(), Error> {
        let unready = self.waiting.iter_mut().filter(|one| one.receipt().envelope.is_unready());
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
    /// AMQP has no answer to an acknowledgement. But a new consumer is answered only when the queue has
    /// caught up, so this subscribes for one message, and hands that back.
    pub(crate) async fn close(mut self, queues: &Queues) {
        if self.subscription.link.may_keep_acknowledgements()
            && self.subscription.consume_one(&queues.name).await.is_ok()
        {
            self.hand_back(queues).await;
        }
        self.subscription.link.close().await;
    }
}
