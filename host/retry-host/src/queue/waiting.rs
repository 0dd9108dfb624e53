//! A queue's calls on the events that wait or run.

use super::event::{EventPosition, QueuedEvent};
use super::intake::Intake;
use super::options::checked_key;
use super::{Queue, request_id};
use crate::store::{EventAction, EventChange, Search, Spot};
use crate::{Error, ErrorKind};
use std::sync::Arc;

/// Names one event of a queue.
///
/// ```
/// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
/// let event = queue.find(retry_host::EventRef::Key("order-7")).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventRef<'a> {
    /// Its request id. The search reads through the waiting events, unless this one runs.
    Id(&'a str),
    /// Its [key](crate::InvokeOptions::key), which is looked up in an index.
    Key(&'a str),
}

impl<T> Queue<T> {
    /// Up to `limit` waiting events, from the start or after a [position](QueuedEvent::position).
    /// They come in the order in which they will run, and then those of the inbox. An event that
    /// moves between two pages may be listed twice, or not at all.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let mut page = queue.waiting_events(None, 100).await?;
    /// while let Some(last) = page.last() {
    ///     println!("{page:?}");
    ///     page = queue.waiting_events(Some(last.position()), 100).await?;
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The position is a running event's, or the store failed.
    pub async fn waiting_events(
        &self,
        after: Option<EventPosition>,
        limit: usize,
    ) -> Result<Vec<QueuedEvent>, Error> {
        let queued = |after| self.search(Search::Queued { after, rows: rows(limit) });
        let (mut events, after) = match after.map(|position| position.0) {
            None => (queued((i64::MIN, 0)).await?, 0),
            Some(Spot::Queued { due_at, id }) => (queued((due_at, id)).await?, 0),
            Some(Spot::Inbox { id }) => (Vec::new(), id),
            Some(Spot::Running { .. }) => return Err(misplaced("running")),
        };
        if events.len() < limit {
            events.extend(
                self.search(Search::Inbox { after, rows: rows(limit - events.len()) }).await?,
            );
        }
        Ok(events)
    }

    /// Up to `limit` of the events that workers hold, in the order in which they were added.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// println!("{:?}", queue.running_events(None, 100).await?);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The position is a waiting event's, or the store failed.
    pub async fn running_events(
        &self,
        after: Option<EventPosition>,
        limit: usize,
    ) -> Result<Vec<QueuedEvent>, Error> {
        let after = match after.map(|position| position.0) {
            None => 0,
            Some(Spot::Running { id }) => id,
            Some(_) => return Err(misplaced("waiting")),
        };
        self.search(Search::Running { after, rows: rows(limit) }).await
    }

    /// The event, if it waits or runs. One that has failed for good is a
    /// [`dead_letter`](Self::dead_letter).
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let request_id = queue.invoke(640).await?;
    /// let state = queue.find(retry_host::EventRef::Id(&request_id)).await?.map(|event| event.state());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The id is no UUID, the key is empty or too long, or the store failed.
    pub async fn find(&self, event: EventRef<'_>) -> Result<Option<QueuedEvent>, Error> {
        // Events move from the inbox to the queue, so the inbox is read first.
        match event {
            EventRef::Id(id) => {
                let id = request_id::parse(id)?;
                for search in
                    [Search::HeldId(id.clone()), Search::InboxId(id.clone()), Search::QueuedId(id)]
                {
                    if let Some(event) = self.search(search).await?.pop() {
                        return Ok(Some(event));
                    }
                }
                Ok(None)
            }
            EventRef::Key(key) => {
                let key = checked_key(key)?;
                let in_inbox = self.search(Search::InboxKey(key.clone())).await?.pop();
                Ok(self.search(Search::QueuedKey(key)).await?.pop().or(in_inbox))
            }
        }
    }

    /// Deletes a waiting event, and returns it. It leaves no dead letter and no record, and its key
    /// is free. `None` if there is no such event.
    ///
    /// An event whose worker has gone silent counts as waiting, but
    /// [may still be running](QueuedEvent::may_be_running).
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let was_in_time = queue.cancel(retry_host::EventRef::Key("order-7")).await?.is_some();
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`find`](Self::find), or [`EventRunning`](ErrorKind::EventRunning).
    pub async fn cancel(&self, event: EventRef<'_>) -> Result<Option<QueuedEvent>, Error> {
        self.change(event, true).await
    }

    /// Ends a waiting event's delay or its wait for a retry, and puts it ahead of the events that
    /// are due. Its counts stay, and a pause still holds it back. Returns the event as it was, or
    /// `None` if there is no such event.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let existed = queue.run_now(retry_host::EventRef::Key("order-7")).await?.is_some();
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`find`](Self::find), or [`EventRunning`](ErrorKind::EventRunning).
    pub async fn run_now(&self, event: EventRef<'_>) -> Result<Option<QueuedEvent>, Error> {
        self.change(event, false).await
    }

    /// The search may be long, so it holds no lock. If the event has moved by the time of the
    /// change, it is looked for again.
    async fn change(
        &self,
        wanted: EventRef<'_>,
        cancels: bool,
    ) -> Result<Option<QueuedEvent>, Error> {
        let Intake { function, store, .. } = self.checked()?;
        while let Some(event) = self.find(wanted).await? {
            let (spot, request_id) = (event.position().0, event.request_id().to_owned());
            if let Spot::Running { .. } = spot {
                return Err(Error::new(
                    ErrorKind::EventRunning,
                    format_args!(
                        "the event {request_id} is running, so nothing was changed; try again when its attempt has ended"
                    ),
                ));
            }
            let action = if cancels {
                EventAction::Cancel { duplicates: self.own_key(&event).await? }
            } else {
                EventAction::RunNow
            };
            let change = EventChange { spot, request_id, action };
            if store.backend.change_event(Arc::clone(function), change).await? {
                store.wake(function);
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// The event's key, unless it is in the inbox as another's duplicate.
    async fn own_key(&self, event: &QueuedEvent) -> Result<Option<Vec<u8>>, Error> {
        let Some(key) = event.key() else { return Ok(None) };
        let holder = self.find(EventRef::Key(key)).await?;
        Ok(holder.filter(|holder| holder.request_id() == event.request_id()).map(|_| key.into()))
    }

    async fn search(&self, search: Search) -> Result<Vec<QueuedEvent>, Error> {
        let Intake { function, store, .. } = self.checked()?;
        let rows = store.backend.events(Arc::clone(function), search).await?;
        Ok(rows.into_iter().map(QueuedEvent::read).collect())
    }
}

fn rows(limit: usize) -> u32 {
    limit.try_into().unwrap_or(u32::MAX)
}

fn misplaced(state: &str) -> Error {
    Error::setting(format_args!(
        "`after` is the position of a {state} event; give it to `{state}_events`"
    ))
}
