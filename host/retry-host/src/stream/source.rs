//! What a feed must provide.

use crate::BoxError;
use serde::Serialize;
use std::pin::Pin;

/// A feed of events in partitions, such as Kafka or Cosmos DB's change feed.
///
/// The trigger reports an error from any method and calls it again with backoff. An error marked
/// [`permanent`](retry_runtime::ClassifyExt::permanent), or of a permanent type, stops the trigger.
///
/// ```
/// use retry_host::{BoxError, StreamPartition, StreamSource};
///
/// /// One partition, which counts.
/// struct Feed(Option<Counter>);
/// struct Counter(u64);
///
/// impl StreamSource for Feed {
///     type Partition = Counter;
///
///     async fn assigned(&mut self) -> Result<Counter, BoxError> {
///         match self.0.take() {
///             Some(partition) => Ok(partition),
///             None => std::future::pending().await,
///         }
///     }
/// }
///
/// impl StreamPartition for Counter {
///     type Event = u64;
///
///     fn id(&self) -> String { "0".to_owned() }
///
///     async fn read(&mut self, _limit: usize) -> Result<Option<Vec<u64>>, BoxError> {
///         self.0 += 1;
///         Ok(Some(vec![self.0]))
///     }
///
///     async fn checkpoint(&mut self) -> Result<(), BoxError> {
///         Ok(std::fs::write("checkpoint", self.0.to_string())?)
///     }
/// }
/// ```
pub trait StreamSource: Send + 'static {
    /// The reader of one partition.
    type Partition: StreamPartition;

    /// Waits until this consumer gains a partition, and opens it at its checkpoint. The future is
    /// dropped only when the trigger stops.
    fn assigned(&mut self) -> impl Future<Output = Result<Self::Partition, BoxError>> + Send;

    /// Leaves the feed, after every partition has been dropped.
    fn close(self) -> impl Future<Output = ()> + Send
    where
        Self: Sized,
    {
        async {}
    }
}

/// One partition of a [`StreamSource`], which has an example. The trigger drops it once its
/// handler has stopped, so its `Drop` is the place to release a lease.
pub trait StreamPartition: Send + 'static {
    /// It is serialized only for the record of a failed batch.
    type Event: Serialize + Send + Sync + 'static;

    /// Names the partition among those of its source.
    fn id(&self) -> String;

    /// Waits for events, and returns up to `limit` of those after the last ones returned. `None`
    /// means that the partition has ended. After an error the next call must miss nothing.
    fn read(
        &mut self,
        limit: usize,
    ) -> impl Future<Output = Result<Option<Vec<Self::Event>>, BoxError>> + Send;

    /// Stores that every event read so far is done. It must not overwrite another owner's
    /// checkpoint.
    fn checkpoint(&mut self) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Names an event in a log, as by its offset. By default it is named by its place after the
    /// checkpoint.
    fn event_name(_event: &Self::Event) -> Option<String> {
        None
    }

    /// Finishes when the partition is taken from this consumer: by default, never.
    fn lost(&self) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        Box::pin(std::future::pending())
    }
}
