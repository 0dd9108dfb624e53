//! RabbitMQ as a source for `retry-host`'s [`QueueTrigger`](retry_host::QueueTrigger), through
//! lapin. It waits between attempts, keeps what fails for good in a poison queue, and reconnects
//! by itself.
//!
//! ```no_run
//! use retry_host::{BoxError, InvocationContext, QueueTrigger};
//! use retry_rabbitmq::RabbitQueue;
//!
//! async fn ship(order: u32, _: InvocationContext) -> Result<(), BoxError> {
//!     Ok(println!("shipping {order}"))
//! }
//!
//! # async fn run() -> Result<(), BoxError> {
//! let source = RabbitQueue::from_url(&std::env::var("AMQP_URL")?, "orders")?;
//! let trigger = QueueTrigger::builder("ship", source, ship).start().await?;
//! trigger.stopped().await?;
//! # Ok(()) }
//! ```

mod connector;
mod error;
mod finished;
mod headers;
mod in_hand;
mod intake;
mod publisher;
mod queues;
mod receipt;
mod source;
mod subscription;
mod upkeep;
mod waits;

pub use error::Error;
pub use source::RabbitQueue;
