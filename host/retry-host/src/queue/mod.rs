//! A handle on one function's queue, for producers and operators.

pub(crate) mod bulk;
mod counts;
pub(crate) mod dead_letter;
mod event;
mod failures;
pub(crate) mod intake;
mod options;
mod payload;
mod redrive;
mod request_id;
mod statement;
mod stats;
mod undelivered;
mod waiting;
mod workers;

pub use counts::{CappedCount, WaitingCounts};
pub use dead_letter::{DeadLetter, LastAttempt};
pub use event::{EventPosition, EventState, QueuedEvent};
pub use options::InvokeOptions;
pub use redrive::{RedriveOptions, RedriveOutcome};
pub use statement::Statement;
pub use stats::QueueStats;
pub use undelivered::UndeliveredRecord;
pub use waiting::EventRef;
pub use workers::QueueWorker;

use crate::error::check_name;
use crate::store::{Arrival, Limits, NewEvent};
use crate::{Error, ErrorKind, Store, report};
use intake::Intake;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// Adds events to a function's queue and operates it, without becoming one of its workers.
///
/// Make one and clone it: the events that its clones add at the same time share a commit.
///
/// ```
/// use retry_host::{Queue, Store};
///
/// # #[tokio::main] async fn main() -> Result<(), retry_host::Error> {
/// let queue: Queue<u32> = Store::memory().queue("resize");
/// queue.invoke(640).await?;
/// assert_eq!(queue.stats().await?.waiting(), 1);
/// # Ok(()) }
/// ```
pub struct Queue<T> {
    intake: Arc<Intake>,
    limits: Limits,
    event: PhantomData<fn(T) -> T>,
}

impl Store {
    /// The queue of the [`Invoker`](crate::Invoker)s with this name. If the name is not allowed,
    /// each of the queue's calls says so.
    ///
    /// ```
    /// let queue = retry_host::Store::memory().queue::<u32>("resize");
    /// ```
    #[must_use]
    pub fn queue<T>(&self, name: impl Into<String>) -> Queue<T> {
        report::describe_metrics();
        let intake = Intake::without_worker(name.into().into(), self.clone());
        Queue::new(Arc::new(intake), Limits::DEFAULT)
    }
}

impl<T> Queue<T> {
    pub(crate) fn new(intake: Arc<Intake>, limits: Limits) -> Self {
        Self { intake, limits, event: PhantomData }
    }

    pub(crate) fn intake(&self) -> &Intake {
        &self.intake
    }

    /// The intake, if the function's name is allowed.
    fn checked(&self) -> Result<&Intake, Error> {
        check_name(&self.intake.function).map(|()| &*self.intake)
    }

    /// Like the [invoker's setting](crate::InvokerBuilder::capacity), for the events that this
    /// handle adds. The default is 1,000,000.
    ///
    /// ```
    /// let queue = retry_host::Store::memory().queue::<u32>("resize").with_capacity(10_000);
    /// ```
    #[must_use]
    pub fn with_capacity(self, capacity: u64) -> Self {
        Self { limits: Limits { capacity, ..self.limits }, ..self }
    }

    /// Like the [invoker's setting](crate::InvokerBuilder::record_capacity), for the events that
    /// this handle adds.
    ///
    /// ```
    /// let queue = retry_host::Store::memory().queue::<u32>("resize").with_record_capacity(10_000);
    /// ```
    #[must_use]
    pub fn with_record_capacity(self, records: u64) -> Self {
        Self { limits: Limits { record_capacity: Some(records), ..self.limits }, ..self }
    }

    /// The queue's numbers. With the feature `metrics` it also sets the gauges.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let is_behind = queue.stats().await?.waiting() > 10_000;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn stats(&self) -> Result<QueueStats, Error> {
        QueueStats::read(self.checked()?).await
    }

    /// Stops all workers from claiming events, until [`resume`](Self::resume). They finish those
    /// that they have, and still deliver records. Events can still be added. The pause does not
    /// count toward their age.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// queue.pause().await?;
    /// assert!(queue.stats().await?.is_paused());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn pause(&self) -> Result<(), Error> {
        let Intake { function, store, .. } = self.checked()?;
        store.backend.set_paused(Arc::clone(function), true).await
    }

    /// Whether the queue is paused. Unlike [`stats`](Self::stats), it counts nothing.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// queue.pause().await?;
    /// assert!(queue.is_paused().await?);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn is_paused(&self) -> Result<bool, Error> {
        let Intake { function, store, .. } = self.checked()?;
        store.backend.is_paused(Arc::clone(function)).await
    }

    /// Ends a pause, if there is one.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// queue.resume().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn resume(&self) -> Result<(), Error> {
        let Intake { function, store, .. } = self.checked()?;
        store.backend.set_paused(Arc::clone(function), false).await?;
        store.wake(function);
        Ok(())
    }
}

impl<T: Serialize + DeserializeOwned> Queue<T> {
    /// Queues an event, and returns its request id once it is stored.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let request_id = queue.invoke(640).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The event's JSON is over 1 MiB or would not read back, the queue is full, or the store
    /// failed. Only in the last case may the event have been stored.
    pub async fn invoke(&self, event: T) -> Result<String, Error> {
        self.invoke_with(event, InvokeOptions::new()).await
    }

    /// Like [`invoke`](Self::invoke), with a delay or a key. While an event with the same key waits
    /// or runs, it adds nothing and returns that event's request id.
    ///
    /// ```
    /// # use {retry_host::InvokeOptions, std::time::Duration};
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let options = InvokeOptions::new().delay(Duration::from_secs(60)).key("order-7");
    /// let first = queue.invoke_with(640, options.clone()).await?;
    /// assert_eq!(queue.invoke_with(640, options).await?, first);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of `invoke`, or an option is outside its limit.
    pub async fn invoke_with(&self, event: T, options: InvokeOptions) -> Result<String, Error> {
        self.checked()?;
        let (delay, key) = options.checked()?;
        let event = new_event(event)?;
        let request_id = event.request_id.clone();
        let arrival =
            Arrival { events: vec![event], limits: self.limits, delay, key, refusal: None };
        Ok(self.intake.add(arrival).await?.unwrap_or(request_id))
    }

    /// Queues all of the events in one transaction, or none. Returns their request ids in order.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let request_ids = queue.invoke_all([320, 640, 1280]).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`invoke`](Self::invoke). The message names a bad event by its index.
    pub async fn invoke_all(
        &self,
        events: impl IntoIterator<Item = T>,
    ) -> Result<Vec<String>, Error> {
        self.invoke_all_with(events, InvokeOptions::new()).await
    }

    /// Like [`invoke_all`](Self::invoke_all), with a delay for all the events, or a key for a single
    /// one. It returns the request ids of the events that it added, so none if the key is in use.
    ///
    /// ```
    /// # use {retry_host::InvokeOptions, std::time::Duration};
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// queue.invoke_all_with([320, 640], InvokeOptions::new().delay(Duration::from_secs(60))).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of `invoke_all`, an option is outside its limit, or several events would share the key.
    pub async fn invoke_all_with(
        &self,
        events: impl IntoIterator<Item = T>,
        options: InvokeOptions,
    ) -> Result<Vec<String>, Error> {
        self.checked()?;
        let (delay, key) = options.checked()?;
        let events = events.into_iter().enumerate().map(|(index, event)| {
            new_event(event).map_err(|error| {
                Error::new(
                    error.kind(),
                    format_args!(
                        "nothing was added, because of the event at index {index}: {error}"
                    ),
                )
            })
        });
        let events = events.collect::<Result<Vec<NewEvent>, Error>>()?;
        let request_ids = events.iter().map(|event| event.request_id.clone()).collect();
        if key.is_some() && events.len() > 1 {
            return Err(Error::setting(format_args!(
                "a key names one event, and there are {}; add each with a key of its own",
                events.len()
            )));
        }
        let arrival = Arrival { events, limits: self.limits, delay, key, refusal: None };
        if arrival.events.is_empty() || self.intake.add(arrival).await?.is_some() {
            return Ok(Vec::new());
        }
        Ok(request_ids)
    }

    /// An `INSERT` that adds the event, for a transaction of your own on the store's database. If
    /// that is rolled back, there is no event. It does not check the capacity.
    ///
    /// ```
    /// # fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let insert = queue.statement(640)?;
    /// println!("{} with {:?}", insert.sql(), insert.parameters());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The event's JSON is over 1 MiB or would not read back, or the store is the memory store.
    pub fn statement(&self, event: T) -> Result<Statement, Error> {
        let [sql, _] = self.inbox_insert()?;
        Ok(Statement::new(sql, &self.intake.function, new_event(event)?))
    }

    /// Like [`statement`](Self::statement), with a delay or a key, and so with five parameters. The
    /// delay begins when the statement is run. If the key is in use when a worker takes the event
    /// from the inbox, the event is dropped.
    ///
    /// ```
    /// # fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let insert = queue.statement_with(640, retry_host::InvokeOptions::new().key("order-7"))?;
    /// println!("{} with {:?}", insert.sql(), insert.parameters());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of `statement`, or an option is outside its limit.
    pub fn statement_with(&self, event: T, options: InvokeOptions) -> Result<Statement<5>, Error> {
        let ([_, sql], (delay, key)) = (self.inbox_insert()?, options.checked()?);
        let insert = Statement::new(sql, &self.intake.function, new_event(event)?);
        Ok(insert.with(key.as_deref(), delay))
    }

    fn inbox_insert(&self) -> Result<[&'static str; 2], Error> {
        let message = "the memory store has no transactions to join; use `invoke`, or a database";
        let sql = self.checked()?.store.backend.inbox_insert();
        sql.ok_or_else(|| Error::new(ErrorKind::InvalidSetting, message))
    }
}

#[expect(clippy::needless_pass_by_value, reason = "the event is freed before the caller waits")]
fn new_event<T: Serialize + DeserializeOwned>(event: T) -> Result<NewEvent, Error> {
    Ok(NewEvent { payload: payload::encode(&event)?, request_id: request_id::new() })
}

impl<T> Clone for Queue<T> {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.intake), self.limits)
    }
}

impl<T> fmt::Debug for Queue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Intake { function, store, .. } = &*self.intake;
        f.debug_struct("Queue")
            .field("name", function)
            .field("store", store)
            .finish_non_exhaustive()
    }
}
