//! A queue's numbers.

use super::intake::Intake;
use crate::store::Tally;
use crate::{Error, report};
use std::sync::Arc;
use std::time::Duration;

/// A queue's numbers at one moment, over all its workers.
///
/// ```
/// fn show(stats: retry_host::QueueStats) {
///     println!("{} wait and {} run", stats.waiting(), stats.running());
///     println!("{} failed, and {} records are undelivered", stats.dead_letters(), stats.undelivered());
///     println!("oldest: {:?}; paused: {}", stats.oldest_age(), stats.is_paused());
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueStats {
    waiting: u64,
    running: u64,
    undelivered: u64,
    dead_letters: u64,
    oldest_age: Option<Duration>,
    is_paused: bool,
}

impl QueueStats {
    pub(crate) async fn read(Intake { function, store, .. }: &Intake) -> Result<Self, Error> {
        let Tally { rows, running, records, dead_letters, oldest_age, is_paused } =
            store.backend.tally(Arc::clone(function)).await?;
        let waiting = rows.saturating_sub(running + records);
        report::levels(function, [waiting, running, records, dead_letters], oldest_age, is_paused);
        Ok(Self { waiting, running, undelivered: records, dead_letters, oldest_age, is_paused })
    }

    /// The events that no worker holds: those that are due, delayed or between retries.
    #[must_use]
    pub fn waiting(&self) -> u64 {
        self.waiting
    }

    /// The events that workers hold. A worker with a quick handler holds more than it has slots.
    #[must_use]
    pub fn running(&self) -> u64 {
        self.running
    }

    /// The records that a destination has not taken yet.
    #[must_use]
    pub fn undelivered(&self) -> u64 {
        self.undelivered
    }

    /// The events that failed for good, and are kept.
    #[must_use]
    pub fn dead_letters(&self) -> u64 {
        self.dead_letters
    }

    /// The age of the oldest event that waits or runs. A delayed event has none until it falls due.
    /// This one includes pauses, so that it shows a queue that was never resumed.
    #[must_use]
    pub fn oldest_age(&self) -> Option<Duration> {
        self.oldest_age
    }

    /// Whether the queue is [paused](crate::Queue::pause).
    #[must_use]
    pub fn is_paused(&self) -> bool {
        self.is_paused
    }
}
