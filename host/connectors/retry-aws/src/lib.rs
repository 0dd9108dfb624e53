//! Amazon SQS as a source for `retry-host`'s [`QueueTrigger`](retry_host::QueueTrigger), and SQS
//! and SNS as [destinations](retry_host::Destination) for any of its hosts.
//!
//! You build the SDK's client, so its region, credentials and TLS are as in the rest of your program.
//!
//! ```no_run
//! use retry_aws::{SqsDestination, SqsQueue};
//! use retry_host::{BoxError, InvocationContext, QueueTrigger};
//!
//! async fn ship(order: u32, _: InvocationContext) -> Result<(), BoxError> {
//!     Ok(println!("shipping {order}"))
//! }
//!
//! # async fn run(client: aws_sdk_sqs::Client) -> Result<(), BoxError> {
//! let failures = SqsDestination::open(client.clone(), "failed-orders").await?;
//! let source = SqsQueue::new(client, "orders");
//! let trigger = QueueTrigger::builder("ship", source, ship).on_failure(failures).start().await?;
//! trigger.stopped().await?;
//! # Ok(()) }
//! ```
//!
//! The feature `sns`, which is on by default, adds `SnsDestination`.

mod destination;
mod error;
mod outgoing;
mod queue;
mod source;

#[cfg(feature = "sns")]
pub use destination::SnsDestination;
pub use destination::SqsDestination;
pub use error::Error;
pub use source::SqsQueue;
