//! An event that waits or runs.

use crate::progress::Progress;
use crate::store::{EventRow, Spot};
use std::fmt;
use std::time::SystemTime;

/// What a [`QueuedEvent`] is doing.
///
/// ```
/// assert_eq!(retry_host::EventState::Retrying.to_string(), "retrying");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventState {
    /// It waits only for a worker, or for a pause to end.
    Due,
    /// Its delay has not passed.
    Delayed,
    /// It waits for its next attempt.
    Retrying,
    /// A worker holds it. One with a quick handler holds more events than it has slots.
    Running,
}

impl fmt::Display for EventState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Due => "due",
            Self::Delayed => "delayed",
            Self::Retrying => "retrying",
            Self::Running => "running",
        })
    }
}

/// Where a page of events ended. It stays valid after its event has gone.
///
/// ```
/// # fn next(page: Vec<retry_host::QueuedEvent>) {
/// let after: Option<retry_host::EventPosition> = page.last().map(|event| event.position());
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventPosition(pub(super) Spot);

/// An event that waits or runs, as it was when it was read.
///
/// ```
/// fn show(event: &retry_host::QueuedEvent) {
///     println!("{} with the key {:?} is {}", event.request_id(), event.key(), event.state());
///     println!("a handler may be at work on it: {}", event.may_be_running());
///     println!("it came at {:?}, and waits until {:?}", event.arrived_at(), event.due_at());
///     println!("{} attempts, the last with {:?}", event.attempts(), event.last_error());
///     println!("{:?}", serde_json::from_slice::<u32>(event.payload()));
/// }
/// ```
#[derive(Clone)]
pub struct QueuedEvent {
    row: EventRow,
    attempts: u32,
    last_error: Option<String>,
}

impl QueuedEvent {
    pub(super) fn read(row: EventRow) -> Self {
        let Progress { invocations, last_error, .. } = Progress::read(&row.progress);
        Self { row, attempts: invocations, last_error: last_error.map(|error| error.error_message) }
    }

    /// Give the last one of a page to the call that listed it, for the next page.
    #[must_use]
    pub fn position(&self) -> EventPosition {
        EventPosition(self.row.spot)
    }

    /// The id that `invoke` returned.
    #[must_use]
    pub fn request_id(&self) -> &str {
        &self.row.request_id
    }

    /// Its [key](crate::InvokeOptions::key), if it has one.
    #[must_use]
    pub fn key(&self) -> Option<&str> {
        str::from_utf8(self.row.key.as_deref()?).ok()
    }

    /// The event's JSON, byte for byte as it was stored.
    #[must_use]
    pub fn payload(&self) -> &[u8] {
        &self.row.payload
    }

    /// What it is doing.
    #[must_use]
    pub fn state(&self) -> EventState {
        match (self.row.spot, self.row.due_at) {
            (Spot::Running { .. }, _) => EventState::Running,
            (_, None) => EventState::Due,
            (_, Some(due_at)) if due_at == self.row.arrived_at => EventState::Delayed,
            (_, Some(_)) => EventState::Retrying,
        }
    }

    /// Whether a handler may be at work on it. That is so while it is [running](EventState::Running),
    /// and also after its worker has gone silent: one that is only frozen or cut off can still finish.
    #[must_use]
    pub fn may_be_running(&self) -> bool {
        self.row.is_unanswered
    }

    /// When its age begins: when it was added or last redriven, or the end of its delay.
    #[must_use]
    pub fn arrived_at(&self) -> SystemTime {
        self.row.arrived_at
    }

    /// When a delayed or retrying event falls due.
    #[must_use]
    pub fn due_at(&self) -> Option<SystemTime> {
        self.row.due_at
    }

    /// The attempts that have ended and were counted.
    #[must_use]
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// The message of the last attempt's error.
    #[must_use]
    pub fn last_error(&self) -> Option<&str> {
        self.last_error.as_deref()
    }
}

impl fmt::Debug for QueuedEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QueuedEvent")
            .field("request_id", &self.request_id())
            .field("state", &self.state())
            .field("attempts", &self.attempts)
            .finish_non_exhaustive()
    }
}
