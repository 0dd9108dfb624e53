//! Azure's checkpointed stream triggers.

mod batch;
#[cfg(feature = "kafka")]
mod kafka;
mod memory;
mod notice;
mod run;
mod source;

pub use batch::Batch;
#[cfg(feature = "kafka")]
pub use kafka::{KafkaEvent, KafkaStream};
pub use memory::MemoryStream;
pub use source::{StreamPartition, StreamSource};

use crate::destination::AnyDestination;
use crate::function::{self, Function, Handler};
use crate::stop::{Running, Stop};
use crate::{BoxError, Destination, Error, report};
use run::Consumer;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

type EventOf<S> = <<S as StreamSource>::Partition as StreamPartition>::Event;

/// Calls a handler with the batches of a stream. The handler's own retry attribute does the
/// retrying.
///
/// A partition's batches come in order and one at a time, so one that is retrying stalls only its
/// own partition. The checkpoint is written after the handler succeeds, or after it fails and the
/// batch has reached the failure destination. Dropping the trigger begins a shutdown.
///
/// ```
/// use retry_host::{Batch, BoxError, MemoryStream, StreamTrigger};
/// use retry_runtime::exponential_backoff_retry;
///
/// #[exponential_backoff_retry(5, "00:00:04", "00:15:00")]
/// async fn index(batch: Batch<String>) -> Result<(), BoxError> {
///     println!("{:?}", batch.events());
///     Ok(())
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let stream = MemoryStream::new(1);
/// let trigger = StreamTrigger::builder("index", stream.clone(), index).skip_failed_batches().start().await?;
/// stream.push(0, "hello".to_owned());
/// stream.drained().await;
/// trigger.shutdown().await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "dropping a trigger stops it"]
pub struct StreamTrigger(Running);

impl StreamTrigger {
    /// Begins the [settings](StreamTriggerBuilder). The name appears in records, events and metrics.
    pub fn builder<S, H, F, E>(
        name: impl Into<String>,
        source: S,
        handler: H,
    ) -> StreamTriggerBuilder<S>
    where
        S: StreamSource,
        H: Fn(Batch<EventOf<S>>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Into<BoxError>,
    {
        StreamTriggerBuilder {
            function: Function::new(name.into()),
            source,
            handler: function::handler(handler),
            batch_size: 100,
            skips: false,
            bisects: false,
        }
    }

    /// Reads no more, and drops running handlers after the
    /// [grace period](StreamTriggerBuilder::grace_period). A batch that succeeds by then is
    /// checkpointed. One that fails or is dropped comes again, with its retry count at 0.
    ///
    /// # Errors
    ///
    /// The source had failed for good.
    pub async fn shutdown(&self) -> Result<(), Error> {
        self.0.shutdown().await
    }

    /// Waits until the trigger has stopped, without asking it to.
    ///
    /// ```
    /// # async fn run(trigger: retry_host::StreamTrigger, signal: impl Future<Output = ()>) -> Result<(), retry_host::Error> {
    /// tokio::select! {
    ///     result = trigger.stopped() => result,
    ///     () = signal => trigger.shutdown().await,
    /// }
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// The source failed for good.
    pub async fn stopped(&self) -> Result<(), Error> {
        self.0.ended().await
    }
}

/// The settings of a [`StreamTrigger`]. One of `on_failure` and `skip_failed_batches` is required.
///
/// ```
/// # use {retry_host::*, std::time::Duration};
/// # async fn index(_: Batch<String>) -> Result<(), BoxError> { Ok(()) }
/// # #[tokio::main] async fn main() -> Result<(), Error> {
/// let trigger = StreamTrigger::builder("index", MemoryStream::new(4), index)
///     .batch_size(10)
///     .bisect_failed_batches()
///     .grace_period(Duration::from_secs(5))
///     .on_failure(|record: InvocationRecord| async move { Ok(eprintln!("{record:?}")) })
///     .start()
///     .await?;
/// # Ok(()) }
/// ```
#[must_use = "nothing runs until `start`"]
pub struct StreamTriggerBuilder<S: StreamSource> {
    function: Function,
    source: S,
    handler: Handler<Batch<EventOf<S>>>,
    batch_size: usize,
    skips: bool,
    bisects: bool,
}

impl<S: StreamSource> StreamTriggerBuilder<S> {
    /// The most events in a batch; 100 by default. The trigger does not wait for a batch to fill.
    pub fn batch_size(self, batch_size: usize) -> Self {
        Self { batch_size, ..self }
    }

    /// How long a handler may go on after shutdown begins or its partition is lost; 10 seconds by
    /// default.
    pub fn grace_period(mut self, grace_period: Duration) -> Self {
        self.function.grace_period = grace_period;
        self
    }

    /// The dead-letter destination. It gets a record whose payload is
    /// `{"partition": .., "events": [..]}`, and the partition waits until it has taken it. A
    /// batch that is [too large](crate::RecordTooLarge) for it is split into several records.
    pub fn on_failure(mut self, destination: impl Destination) -> Self {
        self.function.on_failure = Some(AnyDestination::new(destination));
        self
    }

    /// Moves past a failed batch, as Azure does. Its events are lost.
    pub fn skip_failed_batches(self) -> Self {
        Self { skips: true, ..self }
    }

    /// Halves a batch that fails and runs each half, until the events that fail are alone. Only
    /// those are dead-lettered or skipped. It is Lambda's `BisectBatchOnFunctionError`.
    ///
    /// Each half gets the handler's retries anew, so mark the errors of bad events as permanent.
    pub fn bisect_failed_batches(self) -> Self {
        Self { bisects: true, ..self }
    }

    /// Starts reading.
    ///
    /// # Errors
    ///
    /// The name is empty, too long or has a control character, the batch size is zero, or there is
    /// not exactly one of `on_failure` and `skip_failed_batches`.
    #[expect(clippy::unused_async, reason = "it needs a runtime, and the other hosts start alike")]
    pub async fn start(self) -> Result<StreamTrigger, Error> {
        let Self { function, source, handler, batch_size, skips, bisects } = self;
        function.check()?;
        report::describe_metrics();
        if batch_size == 0 {
            return Err(Error::setting(
                "with a `batch_size` of zero no event could be read; raise it",
            ));
        }
        if function.on_failure.is_some() == skips {
            return Err(Error::setting(
                "say what becomes of a batch that fails for good: call either `on_failure(destination)` to keep it, or `skip_failed_batches()` to lose it",
            ));
        }
        let stop = Stop::new(function.grace_period);
        let consumer = Consumer {
            function,
            handler,
            batch_size,
            bisects,
            event_name: S::Partition::event_name,
            stop: stop.clone(),
            fatal: OnceLock::new(),
        };
        Ok(StreamTrigger(Running::spawn(stop, Arc::new(consumer).run(source))))
    }
}

impl<S: StreamSource> fmt::Debug for StreamTriggerBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamTriggerBuilder")
            .field("name", &self.function.name)
            .finish_non_exhaustive()
    }
}
