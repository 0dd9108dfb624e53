//! Two ways to run a Rust handler on Azure's triggers.
//!
//! | | feature, on by default | your program runs |
//! |---|---|---|
//! | `StorageQueue` | `storage-queue` | anywhere, and reads Queue Storage through `retry-host`'s `QueueTrigger` |
//! | `CustomHandler` | `custom-handler` | on Azure Functions, whose host calls it for any trigger |
//!
//! ```no_run
//! use retry_azure::StorageQueue;
//! use retry_host::{BoxError, InvocationContext, QueueTrigger};
//!
//! async fn ship(order: u32, _: InvocationContext) -> Result<(), BoxError> {
//!     Ok(println!("shipping {order}"))
//! }
//!
//! # async fn run() -> Result<(), BoxError> {
//! let source = StorageQueue::from_connection_string(&std::env::var("AzureWebJobsStorage")?, "orders")?;
//! let trigger = QueueTrigger::builder("ship", source, ship).start().await?;
//! trigger.stopped().await?;
//! # Ok(()) }
//! ```

#[cfg(feature = "custom-handler")]
mod custom;
#[cfg(any(feature = "custom-handler", feature = "storage-queue"))]
mod error;
#[cfg(feature = "storage-queue")]
mod storage;

#[cfg(feature = "custom-handler")]
pub use custom::{CustomHandler, Invocation};
#[cfg(any(feature = "custom-handler", feature = "storage-queue"))]
pub use error::Error;
#[cfg(feature = "storage-queue")]
pub use storage::{MessageEncoding, StorageQueue};
