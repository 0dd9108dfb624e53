//! A stream in memory, for tests.

use super::{StreamPartition, StreamSource};
use crate::{BoxError, BoxFuture};
use serde::Serialize;
use tokio::sync::watch;

/// A [`StreamSource`] for tests. Clones are the same stream.
///
/// Each partition goes to one trigger at a time, and is free again once that trigger has let go of
/// it. So a second trigger on the stream acts like a restart, or like another member of a group.
///
/// ```
/// # use retry_host::*;
/// # async fn index(_: Batch<u32>) -> Result<(), BoxError> { Ok(()) }
/// # #[tokio::main] async fn main() -> Result<(), Error> {
/// let stream = MemoryStream::new(2);
/// let trigger = StreamTrigger::builder("index", stream.clone(), index).skip_failed_batches().start().await?;
/// stream.push(1, 7);
/// stream.revoke(1);
/// stream.drained().await;
/// assert_eq!(stream.checkpoint(1), 1);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct MemoryStream<T>(watch::Sender<Vec<Log<T>>>);

#[derive(Debug)]
struct Log<T> {
    events: Vec<T>,
    checkpoint: usize,
    owner: Owner,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Owner {
    Nobody,
    Reading,
    Leaving,
}

impl<T> MemoryStream<T> {
    /// An empty stream with the partitions `0..partitions`.
    #[must_use]
    pub fn new(partitions: usize) -> Self {
        let logs = (0..partitions).map(|_| Log {
            events: Vec::new(),
            checkpoint: 0,
            owner: Owner::Nobody,
        });
        Self(watch::Sender::new(logs.collect()))
    }

    /// Appends an event.
    ///
    /// # Panics
    ///
    /// If there is no such partition.
    pub fn push(&self, partition: usize, event: T) {
        self.0.send_modify(|logs| logs[partition].events.push(event));
    }

    /// Takes a partition from its trigger, as a rebalance would. It is then assigned anew.
    ///
    /// # Panics
    ///
    /// If there is no such partition.
    pub fn revoke(&self, partition: usize) {
        self.0.send_modify(|logs| {
            if logs[partition].owner == Owner::Reading {
                logs[partition].owner = Owner::Leaving;
            }
        });
    }

    /// How many of a partition's events are checkpointed.
    ///
    /// # Panics
    ///
    /// If there is no such partition.
    #[must_use]
    pub fn checkpoint(&self, partition: usize) -> usize {
        self.0.borrow()[partition].checkpoint
    }

    /// Waits until every event is checkpointed.
    pub async fn drained(&self) {
        self.until(|logs| logs.iter().all(|log| log.checkpoint == log.events.len())).await;
    }

    async fn until(&self, test: impl Fn(&[Log<T>]) -> bool) {
        // This cannot fail while `self` holds a sender.
        let _ = self.0.subscribe().wait_for(|logs| test(logs)).await;
    }
}

impl<T: Clone + Serialize + Send + Sync + 'static> StreamSource for MemoryStream<T> {
    type Partition = MemoryPartition<T>;

    async fn assigned(&mut self) -> Result<MemoryPartition<T>, BoxError> {
        let free = |logs: &[Log<T>]| logs.iter().position(|log| log.owner == Owner::Nobody);
        loop {
            self.until(|logs| free(logs).is_some()).await;
            let mut taken = None;
            self.0.send_modify(|logs| {
                taken = free(logs).map(|index| {
                    logs[index].owner = Owner::Reading;
                    MemoryPartition {
                        stream: self.clone(),
                        index,
                        position: logs[index].checkpoint,
                    }
                });
            });
            if let Some(partition) = taken {
                return Ok(partition);
            }
        }
    }
}

pub struct MemoryPartition<T> {
    stream: MemoryStream<T>,
    index: usize,
    position: usize,
}

impl<T: Clone + Serialize + Send + Sync + 'static> StreamPartition for MemoryPartition<T> {
    type Event = T;

    fn id(&self) -> String {
        self.index.to_string()
    }

    async fn read(&mut self, limit: usize) -> Result<Option<Vec<T>>, BoxError> {
        self.stream.until(|logs| logs[self.index].events.len() > self.position).await;
        let events: Vec<T> = self.stream.0.borrow()[self.index].events[self.position..]
            .iter()
            .take(limit)
            .cloned()
            .collect();
        self.position += events.len();
        Ok(Some(events))
    }

    async fn checkpoint(&mut self) -> Result<(), BoxError> {
        self.stream.0.send_modify(|logs| logs[self.index].checkpoint = self.position);
        Ok(())
    }

    fn lost(&self) -> BoxFuture<()> {
        let (stream, index) = (self.stream.clone(), self.index);
        Box::pin(async move { stream.until(|logs| logs[index].owner == Owner::Leaving).await })
    }
}

impl<T> Drop for MemoryPartition<T> {
    fn drop(&mut self) {
        self.stream.0.send_modify(|logs| logs[self.index].owner = Owner::Nobody);
    }
}
