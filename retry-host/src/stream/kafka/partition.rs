//! Reads and commits one Kafka partition.

use super::KafkaEvent;
use super::group::{Group, Member, fatal};
use crate::{BoxError, BoxFuture, StreamPartition};
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::RDKafkaErrorCode::{BadCompression, BadMessage, NotImplemented};
use rdkafka::{Offset, TopicPartitionList};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use tokio::sync::{Notify, watch};

/// The group's hold on a partition that the trigger reads.
pub(super) struct Lease {
    /// Dropped to say that the partition is lost.
    held: watch::Sender<()>,
    /// Disconnects when the trigger has let go.
    released: mpsc::Receiver<()>,
}

impl Lease {
    /// Tells all the handlers first, so that their grace periods run side by side.
    pub(super) fn end_all(leases: Vec<Self>) {
        let (held, released): (Vec<_>, Vec<_>) =
            leases.into_iter().map(|lease| (lease.held, lease.released)).unzip();
        drop(held);
        for released in released {
            let _ = released.recv();
        }
    }
}

pub struct KafkaPartition {
    member: Arc<Member>,
    topic: String,
    number: i32,
    queue: PartitionQueue<Group>,
    arrived: Arc<Notify>,
    /// Taken from the queue, but not yet returned because of an error.
    taken: Vec<KafkaEvent>,
    next_offset: Option<i64>,
    pins_start: bool,
    held: watch::Receiver<()>,
    /// Last, so that the queue is closed before the partition can be opened again.
    _released: mpsc::Sender<()>,
}

impl KafkaPartition {
    pub(super) fn open(
        member: &Arc<Member>,
        (topic, number): (String, i32),
        pins_start: bool,
    ) -> Result<(Self, Lease), BoxError> {
        let queue = member.split_partition_queue(&topic, number);
        let mut queue = queue
            .ok_or_else(|| fatal(format_args!("the client has no queue for {topic}/{number}")))?;
        let arrived = Arc::new(Notify::new());
        let notifier = Arc::clone(&arrived);
        queue.set_nonempty_callback(move || notifier.notify_one());
        let ((holder, held), (guard, released)) = (watch::channel(()), mpsc::channel());
        let partition = Self {
            member: Arc::clone(member),
            topic,
            number,
            queue,
            arrived,
            taken: Vec::new(),
            next_offset: None,
            pins_start,
            held,
            _released: guard,
        };
        Ok((partition, Lease { held: holder, released }))
    }

    fn take(&mut self, limit: usize) -> Result<(), BoxError> {
        while self.taken.len() < limit
            && let Some(message) = self.queue.poll(Duration::ZERO)
        {
            match message {
                Ok(message) => self.taken.push(KafkaEvent::new(&message)),
                // The client moves on past messages that it cannot decode, which would skip them.
                Err(error)
                    if matches!(
                        error.rdkafka_error_code(),
                        Some(BadCompression | BadMessage | NotImplemented)
                    ) =>
                {
                    return Err(fatal(error));
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    async fn commit(&mut self, offset: i64) -> Result<(), BoxError> {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&self.topic, self.number, Offset::Offset(offset))?;
        let member = Arc::clone(&self.member);
        Ok(tokio::task::spawn_blocking(move || member.commit(&offsets, CommitMode::Sync)).await??)
    }
}

impl StreamPartition for KafkaPartition {
    type Event = KafkaEvent;

    fn id(&self) -> String {
        format!("{}/{}", self.topic, self.number)
    }

    async fn read(&mut self, limit: usize) -> Result<Option<Vec<KafkaEvent>>, BoxError> {
        self.take(limit)?;
        let (Some(first), Some(last)) = (self.taken.first(), self.taken.last()) else {
            // The callback fires only when the queue was empty, and it may hold more than messages.
            let _ = tokio::time::timeout(Duration::from_millis(500), self.arrived.notified()).await;
            return Ok(Some(Vec::new()));
        };
        let (first, last) = (first.offset(), last.offset());
        // Without this, a restart during the very first batch would begin at the new end.
        if self.pins_start && self.next_offset.is_none() {
            self.commit(first).await?;
        }
        self.next_offset = Some(last + 1);
        Ok(Some(std::mem::take(&mut self.taken)))
    }

    async fn checkpoint(&mut self) -> Result<(), BoxError> {
        match self.next_offset {
            Some(offset) => self.commit(offset).await,
            None => Ok(()),
        }
    }

    fn lost(&self) -> BoxFuture<()> {
        let mut held = self.held.clone();
        Box::pin(async move { _ = held.changed().await })
    }
}
