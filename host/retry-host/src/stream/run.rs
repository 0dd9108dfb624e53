//! The stream trigger's loops: one over the partitions gained, and one in each partition.

use super::notice::Notice;
use super::{Batch, StreamPartition, StreamSource};
use crate::backoff::Failures;
use crate::destination::PATIENCE;
use crate::fault::Fault;
use crate::function::{Function, Handler};
use crate::report::{self, Subject};
use crate::runtime_private::{caught, chain_class, with_causes};
use crate::stop::Stop;
use crate::{BoxError, Error, InvocationRecord};
use retry_runtime::ErrorClass;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::task::{JoinHandle, yield_now};

pub(super) struct Consumer<T> {
    /// Without a failure destination, a failed batch is skipped.
    pub function: Function,
    pub handler: Handler<Batch<T>>,
    pub batch_size: usize,
    pub bisects: bool,
    pub event_name: fn(&T) -> Option<String>,
    pub stop: Stop,
    /// The first error that stopped the trigger.
    pub fatal: OnceLock<Error>,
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
                    // If this partition was assigned before, its earlier task must end before the
                    // new one starts.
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
                    self.source_failed(None, "assign", &error, &mut failures, &self.stop).await?;
                }
            }
        }
    }

    /// Runs `work`, and stops the trigger with an error if it panics. A source that panics would
    /// otherwise leave its partition stalled, and nothing would be reported.
    async fn or_fail(&self, work: impl Future<Output = Option<()>>) {
        if let Err(panic) = caught(work).await {
            self.fail(panic.message());
        }
    }

    fn fail(&self, cause: &str) {
        self.fatal.get_or_init(|| Error::source_failed(&self.function.name, cause));
        self.stop.request();
    }

    /// Reports the error, and backs off unless it is only a notice. `None` if a stop comes first.
    async fn source_failed(
        &self,
        partition: Option<&str>,
        action: &'static str,
        error: &BoxError,
        failures: &mut Failures,
        stop: &Stop,
    ) -> Option<()> {
        let (name, subject) = (&self.function.name, Subject { request_id: None, partition });
        let (message, notice) = (with_causes(&**error), error.downcast_ref());
        match notice {
            Some(Notice::Skipped(events)) => report::events_skipped(name, subject, *events),
            _ => report::backend_failed(name, subject, action, &message),
        }
        if chain_class(Some(&**error)) == Some(ErrorClass::Permanent) {
            self.fail(&message);
        }
        if notice.is_some() { Some(()) } else { failures.wait(stop).await }
    }

    /// Consumes a partition until it ends, is lost, or the trigger stops.
    async fn own(&self, partition: impl StreamPartition<Event = T>) -> Option<()> {
        let (stop, lost) = (self.stop.child(), partition.lost());
        let watch = async {
            lost.await;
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
            let mut failures = Failures::default();
            let events = loop {
                match stop.unless_requested(partition.read(self.batch_size)).await? {
                    Ok(events) => break events?,
                    Err(error) => {
                        self.source_failed(Some(&id), "read", &error, &mut failures, stop).await?;
                    }
                }
            };
            if events.is_empty() {
                yield_now().await;
                continue;
            }
            let (part, read) = (0..events.len(), Arc::new(events));
            let batch = Batch { partition: Arc::clone(&id), read, part, stop: stop.clone() };
            self.handle(batch.clone()).await?;

            // While the checkpoint is on its way, the events are freed and other tasks get a turn.
            let (mut failures, mut handled) = (Failures::default(), Some(batch));
            loop {
                let checkpoint = async {
                    tokio::join!(partition.checkpoint(), async {
                        handled = None;
                        yield_now().await;
                    })
                };
                let error = match stop.within_grace(PATIENCE, checkpoint).await {
                    Some((Ok(()), ())) => break,
                    Some((Err(error), ())) => error,
                    None => "no answer came in time, so the last batch may come again".into(),
                };
                self.source_failed(Some(&id), "checkpoint", &error, &mut failures, stop).await?;
            }
        }
    }

    /// `Some` once each event is done with: handled, dead-lettered or skipped.
    async fn handle(&self, whole: Batch<T>) -> Option<()> {
        report::received(&self.function.name, whole.part.len());
        let mut batches = vec![whole];
        while let Some(batch) = batches.pop() {
            let subject = Subject { request_id: None, partition: Some(&batch.partition) };
            let run = self.function.run(
                &self.handler,
                batch.clone(),
                subject,
                Duration::MAX,
                &batch.stop,
            );
            let Err(fault) = run.await? else { continue };
            match batch.halves().filter(|_| self.bisects) {
                Some(halves) => batches.extend(halves),
                None => self.give_up(batch, &fault).await?,
            }
        }
        Some(())
    }

    async fn give_up(&self, failed: Batch<T>, fault: &Fault) -> Option<()> {
        let mut batches = vec![failed.clone()];
        while let Some(batch) = batches.pop() {
            batches.extend(self.dead_letter(&batch, fault).await?);
        }
        let subject = Subject { request_id: None, partition: Some(&failed.partition) };
        self.function.report_given_up(subject, failed.part.len(), fault);
        Some(())
    }

    /// Offers the batch's record until it is taken. Returns the batch's halves if it is too large.
    async fn dead_letter(&self, batch: &Batch<T>, fault: &Fault) -> Option<Vec<Batch<T>>> {
        let Function { name, on_failure: Some(destination), .. } = &self.function else {
            return Some(Vec::new());
        };
        let subject = Subject { request_id: None, partition: Some(&batch.partition) };
        let unwritable =
            |error| self.fail(&format!("a failed batch cannot be written as JSON: {error}"));
        let payload = batch.payload().map_err(unwritable).ok()?;
        let record = InvocationRecord::of_trigger(name, payload, fault).only_copy();
        let mut failures = Failures::default();
        while let Err(refusal) =
            batch.stop.within_grace(Duration::ZERO, destination.send(record.clone())).await?
        {
            match (refusal.is_too_large, batch.halves()) {
                (true, Some(halves)) => return Some(halves.into()),
                (true, None) => {
                    let place = || format!("number {} after the checkpoint", batch.part.end);
                    let event = (self.event_name)(&batch.events()[0]).unwrap_or_else(place);
                    report::event_too_large(name, subject, &event, &refusal.cause);
                }
                (false, _) => report::delivery_failed(name, subject, &refusal.cause),
            }
            report::dead_letters_failed(name, 1);
            failures.wait(&batch.stop).await?;
        }
        Some(Vec::new())
    }
}
