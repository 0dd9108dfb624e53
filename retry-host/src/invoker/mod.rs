//! Lambda's asynchronous invocation.

mod attempts;
mod builder;
mod context;
mod dead_letter;
mod dispatch;
mod drain;
mod intake;
mod pace;
mod payload;
mod progress;
mod slots;
mod worker;

pub use builder::InvokerBuilder;
pub use context::InvocationContext;
pub use dead_letter::DeadLetter;

use crate::Error;
use crate::stop::Running;
use crate::store::{Arrival, Limits, NewEvent};
use drain::DrainRequest;
use intake::Intake;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

/// A queue in front of a handler, with the rules of Lambda's asynchronous invocation.
///
/// Every event that [`invoke`](Self::invoke) accepts ends as a success or a dead letter. An error,
/// a timeout, a panic and a crash that it causes are failed attempts. Clones are the same invoker, and
/// dropping the last one begins a shutdown.
///
/// ```
/// use retry_host::{BoxError, InvocationContext, Invoker};
///
/// async fn resize(width: u32, _: InvocationContext) -> Result<(), BoxError> {
///     Err(format!("{width} is too wide").into())
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), BoxError> {
/// let invoker = Invoker::builder("resize", resize).start().await?;
/// invoker.invoke(9000).await?;
/// invoker.drained().await?;
/// assert_eq!(invoker.dead_letters(None, 10).await?[0].error_message(), "9000 is too wide");
/// # Ok(()) }
/// ```
pub struct Invoker<T> {
    shared: Arc<Shared>,
    event: PhantomData<fn(T) -> T>,
}

struct Shared {
    intake: Arc<Intake>,
    limits: Limits,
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
        let payload = payload::encode(&event)?;
        drop(event);
        let request_id = Uuid::new_v4().to_string();
        let events = vec![NewEvent { request_id: request_id.clone(), payload }];
        self.shared.intake.add(Arrival { events, limits: self.shared.limits }).await?;
        Ok(request_id)
    }

    /// Waits until nothing is queued, running or undelivered, here or in another worker. It waits
    /// out a failing store or destination. Records for a destination that this invoker does not
    /// have get a warning instead.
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

    /// Up to `limit` dead letters, oldest first, from the start or after a
    /// [position](DeadLetter::position).
    ///
    /// ```
    /// # async fn run(invoker: retry_host::Invoker<u32>) -> Result<(), retry_host::Error> {
    /// let mut page = invoker.dead_letters(None, 100).await?;
    /// while let Some(last) = page.last() {
    ///     println!("{page:?}");
    ///     page = invoker.dead_letters(Some(last.position()), 100).await?;
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn dead_letters(
        &self,
        after: Option<u64>,
        limit: usize,
    ) -> Result<Vec<DeadLetter>, Error> {
        let after = after.map_or(0, |position| position.try_into().unwrap_or(i64::MAX));
        let page = self.shared.intake.store.backend.dead_letters(
            Arc::clone(&self.shared.intake.function),
            after,
            limit.try_into().unwrap_or(u32::MAX),
        );
        Ok(page.await?.into_iter().map(DeadLetter::read).collect())
    }

    /// Queues a dead letter again, even in a full queue. It keeps its request id, and its counts
    /// and age start from zero. False if there is no such letter.
    ///
    /// ```
    /// # async fn run(invoker: retry_host::Invoker<u32>) -> Result<(), retry_host::Error> {
    /// for letter in invoker.dead_letters(None, 100).await? {
    ///     invoker.redrive(letter.request_id()).await?;
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn redrive(&self, request_id: &str) -> Result<bool, Error> {
        let found = self.remove_dead_letter(request_id, true).await?;
        let Intake { function, store, .. } = &*self.shared.intake;
        store.crew.wake(function, None);
        store.backend.announce(function);
        Ok(found)
    }

    /// Deletes a dead letter for good. False if there is no such letter.
    ///
    /// ```
    /// # async fn run(invoker: retry_host::Invoker<u32>, request_id: &str) -> Result<(), retry_host::Error> {
    /// let existed = invoker.delete_dead_letter(request_id).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn delete_dead_letter(&self, request_id: &str) -> Result<bool, Error> {
        self.remove_dead_letter(request_id, false).await
    }

    /// Stops claiming events, and gives running attempts and deliveries the
    /// [grace period](InvokerBuilder::grace_period). An attempt that is cut off does not count.
    ///
    /// A database keeps the rest for the next start, and the list is empty. The memory store hands
    /// the unprocessed events back, oldest first; its dead letters can still be listed.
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
        self.shared.intake.store.backend.take_volatile(&self.shared.intake.function, &mut take);
        Ok(events)
    }

    async fn remove_dead_letter(&self, request_id: &str, redrive: bool) -> Result<bool, Error> {
        let Ok(id) = Uuid::try_parse(request_id) else { return Ok(false) };
        let Intake { function, store, .. } = &*self.shared.intake;
        store.backend.remove_dead_letter(Arc::clone(function), id.to_string(), redrive).await
    }
}

impl<T> Clone for Invoker<T> {
    fn clone(&self) -> Self {
        Self { shared: Arc::clone(&self.shared), event: PhantomData }
    }
}

impl<T> fmt::Debug for Invoker<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Invoker")
            .field("name", &self.shared.intake.function)
            .field("store", &self.shared.intake.store)
            .finish()
    }
}
