//! Keeps the source's queues from expiring under an `expires` policy, and looks for suspects that
//! another worker has left.
//!
//! A quorum queue counts as used only while it has a consumer, or when a message is asked of it.
//! Declaring it again does not count. So each round asks each queue for a message, and gives that back.
//!
//! AMQP does not tell a queue's policy. An empty probe queue finds it out: it is used only once in
//! several rounds, and the rounds grow rarer for as long as it survives that.

use crate::Error;
use crate::headers::Envelope;
use crate::publisher::Target;
use crate::queues::{Queues, quorum};
use lapin::options::{BasicAckOptions, BasicGetOptions, BasicRejectOptions};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const TICK: Duration = Duration::from_secs(3);
const MOST_TICKS_IN_A_ROUND: u32 = 200;
/// The broker looks for unused queues every five seconds. A probe that survives this many rounds
/// therefore shows that a round of twice the length is safe.
const ROUNDS_IN_A_PROBE: u32 = 6;

/// How a message that was taken from a queue gets back into it.
#[derive(Clone, Copy, PartialEq)]
enum Return {
    /// It keeps its place and its expiration. At its delivery limit a wait queue loses nothing.
    Requeue,
    /// As a copy at the end, because a policy's delivery limit could drop a requeued one.
    Poisoned,
    Suspect,
}

struct Upkeep {
    queues: Arc<Queues>,
    /// The queues that the user may not use. They are left alone, since lapin logs each refusal.
    refused: HashSet<String>,
}

/// Returns `None` once `closing` is cancelled. That is never while it holds a message.
pub(crate) async fn run(queues: Arc<Queues>, closing: CancellationToken) -> Option<()> {
    let probe = quorum(format!("{}-wait-probe", queues.name));
    let (mut upkeep, mut ticks) =
        (Upkeep { queues: Arc::clone(&queues), refused: HashSet::new() }, 1);
    loop {
        for round in 0..=ROUNDS_IN_A_PROBE {
            for _ in 0..ticks {
                closing.run_until_cancelled(tokio::time::sleep(TICK)).await?;
                if [&queues.few, &queues.alone].iter().all(|it| !upkeep.refused.contains(&it.queue))
                {
                    let _ = queues.look_for_suspects().await;
                }
            }
            upkeep.renew_all().await;
            if round == 0 {
                upkeep.renew(&probe, Return::Requeue).await;
            }
        }
        let is_alive = !upkeep.refused.contains(&probe.queue)
            && queues.publisher.find(&probe.queue).await.is_ok();
        ticks = if is_alive { ticks * 2 } else { ticks / 2 }.clamp(1, MOST_TICKS_IN_A_ROUND);
    }
}

impl Upkeep {
    async fn renew_all(&mut self) {
        let queues = Arc::clone(&self.queues);
        for wait in queues.waits_used().await {
            self.renew(&wait, Return::Requeue).await;
        }
        self.renew(&queues.few, Return::Suspect).await;
        self.renew(&queues.alone, Return::Suspect).await;
        self.renew(&queues.poison, Return::Poisoned).await;
    }

    async fn renew(&mut self, target: &Target, how: Return) {
        if !self.refused.contains(&target.queue)
            && let Err(error) = self.take_and_return(target, how).await
            && error.is_permanent()
            && !error.is_missing_queue()
        {
            self.refused.insert(target.queue.clone());
        }
    }

    async fn take_and_return(&self, target: &Target, how: Return) -> Result<(), Error> {
        let publisher = &self.queues.publisher;
        // The user's own queue may hold the messages of others, so it is only looked up.
        if publisher.ensure(target).await?.consumer_count() > 0 || target.is_users {
            return Ok(());
        }
        let failed = |error| Error::of_call(&format!("renew {:?}", target.queue), &error);
        let channel = publisher.channel().await?;
        let taken = channel.basic_get(target.queue.as_str().into(), BasicGetOptions::default());
        if let Some(message) = taken.await.map_err(failed)? {
            let tag = message.delivery.delivery_tag;
            let (envelope, body) = Envelope::split(message.delivery, usize::MAX);
            let copied = match how {
                Return::Requeue => Ok(false),
                Return::Poisoned => publisher.publish(target, &body, envelope.unchanged()).await,
                Return::Suspect => publisher.publish(target, &body, envelope.for_suspects()).await,
            };
            let settled = match copied {
                Ok(true) => channel.basic_ack(tag, BasicAckOptions::default()).await,
                _ => channel.basic_reject(tag, BasicRejectOptions { requeue: true }).await,
            };
            settled.map_err(failed)?;
            copied?;
        }
        publisher.give_back(channel).await;
        Ok(())
    }
}
