//! A queue's calls on its dead letters and undelivered records.

use super::bulk::{Pages, clear, clear_where};
use super::intake::Intake;
use super::{Queue, UndeliveredRecord, request_id};
use crate::store::{List, ListChange, Listed, Page};
use crate::{DeadLetter, Error, ErrorKind};
use std::ops::ControlFlow::Continue;
use std::sync::Arc;

impl<T> Queue<T> {
    /// Up to `limit` dead letters, oldest first, from the start or after a
    /// [position](DeadLetter::position).
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let mut page = queue.dead_letters(None, 100).await?;
    /// while let Some(last) = page.last() {
    ///     println!("{page:?}");
    ///     page = queue.dead_letters(Some(last.position()), 100).await?;
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn dead_letters(
        &self,
        after: Option<u64>,
        limit: usize,
    ) -> Result<Vec<DeadLetter>, Error> {
        let page = self.page(List::DeadLetters, after, limit).await?;
        Ok(page.into_iter().map(DeadLetter::read).collect())
    }

    /// The dead letter with this request id, which is looked up in an index.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>, request_id: &str) -> Result<(), retry_host::Error> {
    /// let has_failed = queue.dead_letter(request_id).await?.is_some();
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The id is no UUID, or the store failed.
    pub async fn dead_letter(&self, request_id: &str) -> Result<Option<DeadLetter>, Error> {
        let only = [request_id::parse(request_id)?].into();
        let page = Pages::of_letters(self.checked()?, &only).await?.next().await?;
        Ok(page.and_then(|mut rows| rows.pop()).map(DeadLetter::read))
    }

    /// Queues a dead letter again, even in a full queue. It keeps its request id and its key, and
    /// its counts and age start from zero. False if there is no such letter.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>, request_id: &str) -> Result<(), retry_host::Error> {
    /// let existed = queue.redrive(request_id).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed. Or an event with the letter's key waits or runs: then the letter stays, and
    /// the error, of the kind [`KeyInUse`](ErrorKind::KeyInUse), names that event.
    pub async fn redrive(&self, request_id: &str) -> Result<bool, Error> {
        self.clear_letter(request_id, true).await
    }

    /// [Redrives](Self::redrive) the dead letters that are there now, and returns their number. An
    /// event that fails again meanwhile is not redriven twice. A letter whose key is in use stays.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// println!("{} events run again", queue.redrive_all().await?);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed. The letters are redriven in batches, and those before the failure stay so.
    pub async fn redrive_all(&self) -> Result<u64, Error> {
        clear_where(self.checked()?, List::DeadLetters, true, |_| Continue(true)).await
    }

    /// Like [`redrive_all`](Self::redrive_all), for the letters that `choose` accepts.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let throttled = queue.redrive_where(|letter| letter.error_code() == 429).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of `redrive_all`.
    pub async fn redrive_where(
        &self,
        mut choose: impl FnMut(&DeadLetter) -> bool,
    ) -> Result<u64, Error> {
        let choose = |row| Continue(choose(&DeadLetter::read(row)));
        clear_where(self.checked()?, List::DeadLetters, true, choose).await
    }

    /// Deletes a dead letter for good. False if there is no such letter.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>, request_id: &str) -> Result<(), retry_host::Error> {
    /// let existed = queue.delete_dead_letter(request_id).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn delete_dead_letter(&self, request_id: &str) -> Result<bool, Error> {
        self.clear_letter(request_id, false).await
    }

    /// Deletes those of the present dead letters that `choose` accepts, and returns their number.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let deleted = queue.delete_dead_letters_where(|_| true).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed. The letters are deleted in batches, and those before the failure are gone.
    pub async fn delete_dead_letters_where(
        &self,
        mut choose: impl FnMut(&DeadLetter) -> bool,
    ) -> Result<u64, Error> {
        let choose = |row| Continue(choose(&DeadLetter::read(row)));
        clear_where(self.checked()?, List::DeadLetters, false, choose).await
    }

    /// Up to `limit` undelivered records, in the order in which their events were added, from the
    /// start or after a [position](UndeliveredRecord::position).
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// println!("{:?}", queue.undelivered_records(None, 100).await?);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn undelivered_records(
        &self,
        after: Option<u64>,
        limit: usize,
    ) -> Result<Vec<UndeliveredRecord>, Error> {
        let page = self.page(List::Records, after, limit).await?;
        Ok(page.into_iter().map(UndeliveredRecord::read).collect())
    }

    /// Ends the wait of the undelivered records that `choose` accepts, so that they are sent at
    /// once. Returns their number, which leaves out those that are being sent.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let due = queue.redrive_records_where(|_| true).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn redrive_records_where(
        &self,
        mut choose: impl FnMut(&UndeliveredRecord) -> bool,
    ) -> Result<u64, Error> {
        let choose = |row| Continue(choose(&UndeliveredRecord::read(row)));
        clear_where(self.checked()?, List::Records, true, choose).await
    }

    /// Deletes the undelivered records that `choose` accepts, and returns their number. One that is
    /// being sent may still arrive.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let deleted = queue.delete_records_where(|record| record.is_success()).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed. The records are deleted in batches, and those before the failure are gone.
    pub async fn delete_records_where(
        &self,
        mut choose: impl FnMut(&UndeliveredRecord) -> bool,
    ) -> Result<u64, Error> {
        let choose = |row| Continue(choose(&UndeliveredRecord::read(row)));
        let purged = clear_where(self.checked()?, List::Records, false, choose).await;
        // A worker may be waiting for the queue to drain.
        self.intake.store.wake(&self.intake.function);
        purged
    }

    async fn page(
        &self,
        list: List,
        after: Option<u64>,
        limit: usize,
    ) -> Result<Vec<Listed>, Error> {
        let Intake { function, store, .. } = self.checked()?;
        let after = after.map_or(0, |position| position.try_into().unwrap_or(i64::MAX));
        let rows = limit.try_into().unwrap_or(u32::MAX);
        let page = Page { list, after, last: i64::MAX, rows, bytes: usize::MAX };
        store.backend.page(Arc::clone(function), page).await
    }

    async fn clear_letter(&self, request_id: &str, redrive: bool) -> Result<bool, Error> {
        let intake @ Intake { function, store, .. } = self.checked()?;
        let Ok(request_id) = request_id::parse(request_id) else {
            return Ok(false);
        };
        let find = || store.backend.find_letter(Arc::clone(function), request_id.clone());
        // The event that keeps a letter back may end before it can be named. Then the key is free.
        for _ in 0..3 {
            let Some(id) = find().await? else { break };
            let rows = vec![(id, request_id.clone())];
            if clear(intake, ListChange { list: List::DeadLetters, rows, redrive }).await? > 0 {
                return Ok(true);
            } else if !redrive {
                break;
            } else if let Some(live) = store.backend.key_holder(Arc::clone(function), id).await? {
                return Err(Error::new(
                    ErrorKind::KeyInUse,
                    format_args!(
                        "the dead letter {request_id} stays, because the event {live} has its key; redrive it once that event has ended, or delete it"
                    ),
                ));
            }
        }
        Ok(false)
    }
}
