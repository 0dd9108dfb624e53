//! Lambda's asynchronous invocation.

mod attempts;
mod builder;
mod chores;
mod dispatch;
mod drain;
mod pace;
mod queue_calls;
mod refusal;
mod slots;
mod worker;

pub use builder::{InvokerBuilder, NoStore};

use crate::Error;
use crate::queue::Queue;
use crate::queue::intake::Intake;
use crate::stop::Running;
use crate::store::unwritten;
use drain::DrainRequest;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt;
use std::sync::Arc;
use tokio::sync::{mpsc, oneshot};

/// A queue in front of a handler, with the rules of Lambda's asynchronous invocation.
///
/// Every event that [`invoke`](Self::invoke) accepts ends as a success or a dead letter. An error,
/// a timeout, a panic and a crash that it causes are failed attempts. Clones are the same invoker, and
/// dropping the last one begins a shutdown. It has the calls of a [`Queue`] too.
///
/// ```
/// use retry_host::{BoxError, InvocationContext, Invoker, Store};
///
/// async fn resize(width: u32, _: InvocationContext) -> Result<(), BoxError> {
///     Err(format!("{width} is too wide").into())
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), BoxError> {
/// let invoker = Invoker::builder("resize", resize).store(Store::memory()).start().await?;
/// invoker.invoke(9000).await?;
/// invoker.drained().await?;
/// assert_eq!(invoker.dead_letters(None, 10).await?[0].error_message(), "9000 is too wide");
/// # Ok(()) }
/// ```
pub struct Invoker<T> {
    queue: Queue<T>,
    shared: Arc<Shared>,
}

struct Shared {
    drain_requests: mpsc::UnboundedSender<DrainRequest>,
    running: Running,
}

impl<T: Serialize + DeserializeOwned> Invoker<T> {
    /// Queues an event, and returns its request id once it is stored.
    ///
    /// ```
    /// # async fn run(invoker: retry_host::Invoker<u32>) -> Result<(), retry_host::Error> {
    /// let request_id = invoker.invoke(640).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The event's JSON is over 1 MiB or would not read back, the queue is full, the invoker is shut
    /// down, or the store failed. Only in the last case may the event have been stored.
    pub async fn invoke(&self, event: T) -> Result<String, Error> {
        self.queue.invoke(event).await
    }

    /// Waits until nothing is queued, running or undelivered, here or in another worker. It keeps
    /// waiting through a pause, a delay, and a failing store or destination. It does not wait for
    /// records whose destination this invoker does not have, and logs a warning about them instead.
    ///
    /// ```
    /// # async fn run(invoker: retry_host::Invoker<u32>) -> Result<(), retry_host::Error> {
    /// invoker.invoke(640).await?;
    /// invoker.drained().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The invoker was shut down first.
    pub async fn drained(&self) -> Result<(), Error> {
        let (request, drained) = oneshot::channel();
        self.shared.drain_requests.send(request).map_err(|_| Error::shut_down())?;
        drained.await.map_err(|_| Error::shut_down())
    }

    /// Stops claiming events, and gives running attempts and deliveries the
    /// [grace period](InvokerBuilder::grace_period). An attempt that is cut off does not count.
    ///
    /// A database keeps the rest for the next start, and the list is empty. The memory store hands
    /// the unprocessed events, oldest first, to the last of the queue's invokers to shut down. Its
    /// dead letters can still be listed.
    ///
    /// ```
    /// # async fn run(invoker: retry_host::Invoker<u32>) -> Result<(), retry_host::Error> {
    /// let unprocessed: Vec<u32> = invoker.shutdown().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The last results could not be stored. Those events will run again.
    pub async fn shutdown(&self) -> Result<Vec<T>, Error> {
        self.shared.running.shutdown().await?;
        let mut events = Vec::new();
        let mut take = |payload: &[u8]| {
            serde_json::from_slice(payload).map(|event| events.push(event)).is_ok()
        };
        let Intake { function, store, .. } = self.queue.intake();
        if !store.is_shared() {
            // An invoker that went with its runtime may still be on the list of workers.
            unwritten::sweep(&*store.backend, &store.local).await;
        }
        store.backend.take_volatile(function, &mut take);
        Ok(events)
    }
}

impl<T> Clone for Invoker<T> {
    fn clone(&self) -> Self {
        Self { queue: self.queue.clone(), shared: Arc::clone(&self.shared) }
    }
}

impl<T> fmt::Debug for Invoker<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Intake { function, store, .. } = self.queue.intake();
        f.debug_struct("Invoker")
            .field("name", function)
            .field("store", store)
            .finish_non_exhaustive()
    }
}
