//! What AWS Lambda and Azure Functions do around a handler.
//!
//! | | like | retries are made by |
//! |---|---|---|
//! | [`Invoker`] | Lambda's asynchronous invocation | the queue, which survives a crash |
//! | [`QueueTrigger`] | Azure's queue triggers, and Lambda's SQS source | the broker, which survives a crash |
//! | [`Timer`] | Azure's timer trigger | the handler's own retry attribute |
//! | [`StreamTrigger`] | Azure's Event Hubs and Kafka triggers | the handler's own retry attribute |
//!
//! A [`Queue`] adds events to an invoker's queue and operates it, from a process that is no worker.
//!
//! Delivery is at least once, so handlers must be idempotent.
//!
//! ```
//! use retry_host::{BoxError, InvocationContext, Invoker, Store};
//!
//! async fn resize(width: u32, context: InvocationContext) -> Result<u32, BoxError> {
//!     if context.retry_count() == 0 { Err("the disk is busy".into()) } else { Ok(width / 2) }
//! }
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), BoxError> {
//! let invoker = Invoker::builder("resize", resize).store(Store::memory()).start().await?;
//! invoker.invoke(640).await?;
//! invoker.drained().await?; // after Lambda's 60 s
//! invoker.shutdown().await?;
//! # Ok(()) }
//! ```
//!
//! # Features
//!
//! | feature | adds |
//! |---|---|
//! | `sqlite` (default) | `Store::sqlite`, with SQLite built in |
//! | `postgres` | `Store::postgres`, with TLS through rustls and ring |
//! | `postgres-own-tls` | the same, with whichever TLS feature of sqlx the program enables |
//! | `kafka` | `KafkaStream`; builds librdkafka |
//! | `kafka-tls` | TLS for `kafka`, through the system's OpenSSL |
//! | `tracing` (default) | events |
//! | `metrics` | Lambda's metrics, through `metrics` 0.25 |

mod backoff;
mod broker;
mod context;
mod destination;
mod error;
mod fault;
mod function;
mod handler;
mod invoker;
mod json;
mod json_lines;
mod lock;
mod progress;
mod queue;
mod record;
mod report;
mod reruns;
mod runtime_private;
mod step;
mod stop;
mod store;
mod stream;
mod timer;
mod verdict;

pub use broker::{
    MemoryQueue, QueueMessage, QueueRules, QueueSource, QueueTrigger, QueueTriggerBuilder,
};
pub use context::InvocationContext;
pub use destination::{Destination, RecordTooLarge};
pub use error::{BoxError, Error, ErrorKind, loggable};
pub use invoker::{Invoker, InvokerBuilder, NoStore};
pub use json_lines::JsonLines;
pub use queue::{
    CappedCount, DeadLetter, EventPosition, EventRef, EventState, InvokeOptions, LastAttempt,
    Queue, QueueStats, QueueWorker, QueuedEvent, RedriveOptions, RedriveOutcome, Statement,
    UndeliveredRecord, WaitingCounts,
};
pub use record::{Condition, InvocationRecord};
pub use store::Store;
pub use stream::{
    Batch, MemoryStream, StreamPartition, StreamSource, StreamTrigger, StreamTriggerBuilder,
};
#[cfg(feature = "kafka")]
pub use stream::{KafkaEvent, KafkaStream};
pub use timer::{Timer, TimerBuilder, TimerContext, TimerSchedule, TimerStatus};

type BoxFuture<T> = std::pin::Pin<Box<dyn Future<Output = T> + Send>>;
