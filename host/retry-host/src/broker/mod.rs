//! The trigger for a broker's queue. The broker holds each message, its count and its wait.

mod builder;
mod delivery;
mod held;
mod memory;
mod message;
mod receive;
mod source;
mod turns;

pub use builder::QueueTriggerBuilder;
pub use memory::MemoryQueue;
pub use message::QueueMessage;
pub use source::{QueueRules, QueueSource};

use crate::Error;
use crate::stop::Running;

/// Calls a handler with each message of a broker's queue, such as Azure Queue Storage, RabbitMQ or
/// SQS. The crates `retry-azure`, `retry-rabbitmq` and `retry-aws` have the sources for those.
///
/// A message is removed when its handler succeeds. When the handler fails, the message comes back
/// after the policy's wait or, once no retry is left, moves to the poison queue. The broker keeps
/// the count, so a crash resets nothing. Dropping the trigger begins a shutdown.
///
/// ```
/// use retry_host::{BoxError, InvocationContext, MemoryQueue, QueueTrigger};
///
/// async fn ship(order: u32, context: InvocationContext) -> Result<(), BoxError> {
///     if context.retry_count() == 0 { Err("the warehouse is busy".into()) } else { Ok(()) }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let queue = MemoryQueue::new();
/// let trigger = QueueTrigger::builder("ship", queue.clone(), ship).start().await?;
/// queue.push("7");
/// queue.drained().await;
/// trigger.shutdown().await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "dropping a trigger stops it"]
pub struct QueueTrigger(Running);

impl QueueTrigger {
    /// Receives no more messages, and lets running handlers finish within the
    /// [grace period](QueueTriggerBuilder::grace_period). A handler that is still running then is
    /// dropped, and its message is handed back to the broker.
    ///
    /// # Errors
    ///
    /// The source had failed for good.
    pub async fn shutdown(&self) -> Result<(), Error> {
        self.0.shutdown().await
    }

    /// Waits until the trigger has stopped, without asking it to.
    ///
    /// # Errors
    ///
    /// The source failed for good, as when its queue was deleted or its credential was revoked.
    pub async fn stopped(&self) -> Result<(), Error> {
        self.0.ended().await
    }
}
