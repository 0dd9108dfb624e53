//! The stream trigger's loops: one over the partitions gained, and one in each partition.

use super::{Batch, StreamPartition, StreamSource};
use crate::destination::{AnyDestination, PATIENCE};
use crate::fault::{Fault, guarded};
use crate::report::{self, Subject};
use crate::runtime::{caught, chain_class, with_causes};
use crate::stop::Stop;
use crate::{BoxError, BoxFuture, Condition, Error, ErrorKind, InvocationRecord, backoff};
use retry_runtime::ErrorClass;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::task::{JoinHandle, yield_now};

pub(super) type Handler<T> = Box<dyn Fn(Batch<T>) -> BoxFuture<Result<(), Fault>> + Send + Sync>;

pub(super) struct Consumer<T> {
    pub name: String,
    pub handler: Handler<T>,
    pub batch_size: usize,
    pub grace_period: Duration,
    /// `None` skips a failed batch.
    pub on_failure: Option<AnyDestination>,
    pub stop: Stop,
    /// The first error that stopped the trigger.
    pub fatal: OnceLock<Error>,
}

/// Counts the failures in a row of one piece of the host's own work.
#[derive(Default)]
struct Failures(u32);

impl Failures {
    /// Backs off. `None` if a stop comes first.
    async fn wait(&mut self, stop: &Stop) -> Option<()> {
        self.0 = self.0.saturating_add(1);
        stop.unless_requested(tokio::time::sleep(backoff::after(self.0))).await
    }
}

impl<T: serde::Serialize + Send + Sync + 'static> Consumer<T> {
    pub(super) async fn run<S>(self: Arc<Self>, mut source: S) -> Result<(), Error>
    where
        S: StreamSource<Partition: StreamPartition<Event = T>>,
    {
        let mut tasks = HashMap::new();
        self.or_fail(self.accept(&mut source, &mut tasks)).await;
        for task in tasks.into_values() {
            let _ = task.await;
        }
        let _ = tokio::time::timeout(PATIENCE, source.close()).await;
        self.fatal.get().cloned().map_or(Ok(()), Err)
    }

    async fn accept<S>(
        self: &Arc<Self>,
        source: &mut S,
        tasks: &mut HashMap<String, JoinHandle<()>>,
    ) -> Option<()>
    where
        S: StreamSource<Partition: StreamPartition<Event = T>>,
    {
        let mut failures = Failures::default();
        loop {
            match self.stop.unless_requested(source.assigned()).await? {
                Ok(partition) => {
                    failures = Failures::default();
                    tasks.retain(|_, task| !task.is_finished());
                    let (id, consumer) = (partition.id(), Arc::clone(self));
                    // A partition that comes back must not overlap its earlier self.
                    let earlier = tasks.remove(&id);
                    let task = async move {
                        if let Some(earlier) = earlier {
                            let _ = earlier.await;
                        }
                        consumer.or_fail(consumer.own(partition)).await;
                    };
                    tasks.insert(id, tokio::spawn(task));
                }
                Err(error) => {
                    self.source_failed(None, "assign", &error);
                    failures.wait(&self.stop).await?;
                }
            }
        }
    }

    /// A source that panics would otherwise leave its partition stalled without a word.
    async fn or_fail(&self, work: impl Future<Output = Option<()>>) {
        if let Err(panic) = caught(work).await {
            self.fail(panic.message());
        }
    }

    fn fail(&self, cause: &str) {
        self.fatal.get_or_init(|| {
            Error::new(
                ErrorKind::Source,
                format_args!("the source of {:?} failed for good: {cause}", self.name),
            )
        });
        self.stop.request();
    }

    fn source_failed(&self, partition: Option<&str>, action: &'static str, error: &BoxError) {
        let message = with_causes(&**error);
        report::backend_failed(
            &self.name,
            Subject { request_id: None, partition },
            action,
            &message,
        );
        if chain_class(Some(&**error)) == Some(ErrorClass::Permanent) {
            self.fail(&message);
        }
    }

    /// Consumes a partition until it ends, is lost, or the trigger stops.
    async fn own(&self, partition: impl StreamPartition<Event = T>) -> Option<()> {
        let (stop, lost) = (Stop::new(self.grace_period), partition.lost());
        let watch = async {
            self.stop.unless_requested(lost).await;
            stop.request();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = watch => never,
            ended = self.consume(partition, &stop) => ended,
        }
    }

    /// Each `?` leaves without a checkpoint, so the batch comes again.
    async fn consume(
        &self,
        mut partition: impl StreamPartition<Event = T>,
        stop: &Stop,
    ) -> Option<()> {
        let id: Arc<str> = partition.id().into();
        loop {
            yield_now().await;
            let mut failures = Failures::default();
            let events = loop {
                match stop.unless_requested(partition.read(self.batch_size)).await? {
                    Ok(events) => break events?,
                    Err(error) => self.source_failed(Some(&id), "read", &error),
                }
                failures.wait(stop).await?;
            };
            if events.is_empty() {
                continue;
            }
            self.handle(Batch {
                partition: Arc::clone(&id),
                events: events.into(),
                stop: stop.clone(),
            })
            .await?;

            let mut failures = Failures::default();
            while let Err(error) = stop.within_grace(PATIENCE, partition.checkpoint()).await? {
                self.source_failed(Some(&id), "checkpoint", &error);
                failures.wait(stop).await?;
            }
        }
    }

    /// `Some` once the batch is done with: handled, dead-lettered or skipped.
    async fn handle(&self, batch: Batch<T>) -> Option<()> {
        report::received(&self.name, batch.events.len());
        let call = guarded(async { (self.handler)(batch.clone()).await });
        let Err(fault) = batch.stop.within_grace(Duration::ZERO, call).await? else {
            return Some(());
        };
        // An error after a stop may only be a cancelled retry. The yield lets `own` see a loss that
        // came together with the error.
        yield_now().await;
        if batch.stop.is_requested() || self.stop.is_requested() {
            return None;
        }
        report::attempt_failed(&self.name, fault.is_throttle());

        let subject = Subject { request_id: None, partition: Some(&batch.partition) };
        if let Some(destination) = &self.on_failure {
            let record = match batch.payload() {
                Ok(payload) => InvocationRecord::of_trigger(&self.name, payload, &fault.payload),
                Err(error) => {
                    self.fail(&format!("a failed batch cannot be written as JSON: {error}"));
                    return None;
                }
            };
            let mut failures = Failures::default();
            while let Err(error) =
                batch.stop.within_grace(Duration::ZERO, destination.send(record.clone())).await?
            {
                report::delivery_failed(&self.name, subject, &error);
                report::dead_letters_failed(&self.name, 1);
                failures.wait(&batch.stop).await?;
            }
        }
        report::gave_up(
            &self.name,
            subject,
            batch.events.len(),
            Condition::RetriesExhausted,
            &fault.payload.error_message,
        );
        Some(())
    }
}
