//! Keeps the records of a timer's failed runs until its destination has taken them. They are sent
//! beside the runs, so that a destination which fails or hangs holds no run up.

use crate::backoff::Failures;
use crate::destination::AnyDestination;
use crate::function::Function;
use crate::lock::locked;
use crate::report::{self, Subject};
use crate::store::{MOST_TIMER_RECORDS, TIMER_RECORD_HOLD};
use crate::{Error, InvocationRecord, Store, json};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

const TOO_MANY: &str = "too many wait";

/// Databases hold this JSON, so its keys must not change.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    record: InvocationRecord,
    was_throttled: bool,
}

pub(super) struct Outbox {
    function: Arc<Function>,
    destination: AnyDestination,
    store: Option<Store>,
    /// Has the records while there is no store, or it is away.
    memory: Mutex<VecDeque<String>>,
    added: Notify,
    /// Cancelled when no further run can fail.
    pub closing: CancellationToken,
}

impl Outbox {
    /// `None` if the timer has no destination.
    pub(super) fn new(function: &Arc<Function>, store: Option<Store>) -> Option<Arc<Self>> {
        Some(Arc::new(Self {
            destination: function.on_failure.clone()?,
            function: Arc::clone(function),
            store,
            memory: Mutex::default(),
            added: Notify::new(),
            closing: CancellationToken::new(),
        }))
    }

    pub(super) async fn add(&self, record: InvocationRecord, was_throttled: bool) {
        let json = json::ascii(&Stored { record, was_throttled });
        if self.store(&json).await.is_none() {
            let mut memory = locked(&self.memory);
            memory.push_back(json);
            if memory.len() > MOST_TIMER_RECORDS.into() {
                memory.pop_front();
                report::records_dropped(&self.function.name, 1, TOO_MANY);
            }
        }
        self.added.notify_one();
    }

    /// `None` if there is no store, or it has not taken the record.
    async fn store(&self, json: &str) -> Option<()> {
        let (backend, name) = (&self.store.as_ref()?.backend, &self.function.name);
        let dropped = backend.keep_timer_record(Arc::clone(name), json.to_owned()).await;
        report::records_dropped(name, self.reported(dropped)?, TOO_MANY);
        Some(())
    }

    fn reported<T>(&self, answer: Result<T, Error>) -> Option<T> {
        let report = |error: &Error| {
            report::backend_failed(
                &self.function.name,
                Subject::default(),
                "store",
                &error.to_string(),
            );
        };
        answer.inspect_err(report).ok()
    }

    /// Sends records until the outbox is closing, and has none that would be lost with the process.
    pub(super) async fn send(&self) {
        let mut failures = Failures::default();
        loop {
            let is_last = self.closing.is_cancelled();
            let is_safe = self.send_from_memory().await.is_some();
            let is_done = self.send_from_store().await.is_some() && is_safe;
            if is_last && is_safe {
                return;
            } else if is_last {
                sleep(failures.add()).await;
            } else if is_done {
                failures = Failures::default();
                // Another process may leave records in the store.
                let added = timeout(TIMER_RECORD_HOLD, self.added.notified());
                self.closing.run_until_cancelled(added).await;
            } else if self.closing.run_until_cancelled(sleep(failures.add())).await.is_none() {
                failures = Failures::default();
            }
        }
    }

    /// From the first refusal on, the records move to the store. `None` if any stays in memory.
    async fn send_from_memory(&self) -> Option<()> {
        let (oldest, mut is_refusing) = (|| locked(&self.memory).front().cloned(), false);
        while let Some(json) = oldest() {
            is_refusing = is_refusing || !self.offer(&json).await;
            if is_refusing {
                self.store(&json).await?;
            }
            locked(&self.memory).pop_front_if(|oldest| *oldest == json);
        }
        Some(())
    }

    /// `None` if the destination or the store fails.
    async fn send_from_store(&self) -> Option<()> {
        let Some(Store { backend, .. }) = &self.store else { return Some(()) };
        let name = || Arc::clone(&self.function.name);
        while let Some((id, json)) = self.reported(backend.take_timer_record(name()).await)? {
            let is_done = self.offer(&json).await;
            self.reported(backend.settle_timer_record(name(), id, is_done).await)?;
            is_done.then_some(())?;
        }
        Some(())
    }

    /// Returns whether the record is done with.
    async fn offer(&self, json: &str) -> bool {
        let Ok(Stored { record, was_throttled }) = serde_json::from_str(json) else {
            report::records_dropped(&self.function.name, 1, "the stored record is damaged");
            return true;
        };
        self.function
            .offer(&self.destination, Subject::default(), record.throttled(was_throttled))
            .await
    }

    /// Tells of the records that were only in memory when the grace period ended.
    pub(super) fn abandon(&self) {
        let left = locked(&self.memory).len() as u64;
        report::records_dropped(&self.function.name, left, "the timer has stopped");
    }
}
