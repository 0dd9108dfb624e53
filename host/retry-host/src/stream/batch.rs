//! What a stream's handler is given.

use crate::stop::Stop;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// Events of one partition, in order. A clone, which a retry attribute takes, copies no events.
///
/// ```
/// use retry_host::{Batch, BoxError};
/// use retry_runtime::fixed_delay_retry;
///
/// #[fixed_delay_retry(-1, "00:00:10", cancel = batch.stopping())]
/// async fn index(batch: Batch<String>) -> Result<(), BoxError> {
///     for event in batch.events() {
///         println!("{}: {event}", batch.partition());
///     }
///     Ok(())
/// }
/// ```
pub struct Batch<T> {
    pub(super) partition: Arc<str>,
    /// All that was read together. This batch is the `part` of it.
    pub(super) read: Arc<Vec<T>>,
    pub(super) part: Range<usize>,
    pub(super) stop: Stop,
}

impl<T> Batch<T> {
    /// At least one event.
    #[must_use]
    pub fn events(&self) -> &[T] {
        &self.read[self.part.clone()]
    }

    /// The partition's [id](crate::StreamPartition::id).
    #[must_use]
    pub fn partition(&self) -> &str {
        &self.partition
    }

    /// Finishes when shutdown begins or the partition is lost. As the attribute's `cancel`, it ends
    /// a wait without sitting out the grace period.
    ///
    /// Give `cancel` no other signal: the trigger would take that `Err` for exhausted retries.
    pub async fn stopping(&self) {
        self.stop.requested().await;
    }

    /// The second half and then the first, for a stack. `None` for a single event.
    pub(super) fn halves(&self) -> Option<[Self; 2]> {
        let Range { start, end } = self.part;
        let middle = start.midpoint(end);
        (middle > start)
            .then(|| [middle..end, start..middle].map(|part| Self { part, ..self.clone() }))
    }
}

impl<T: Serialize> Batch<T> {
    /// The request payload of a failure record.
    pub(super) fn payload(&self) -> serde_json::Result<Box<RawValue>> {
        #[derive(Serialize)]
        struct Payload<'a, T> {
            partition: &'a str,
            events: &'a [T],
        }
        to_raw_value(&Payload { partition: &self.partition, events: self.events() })
    }
}

impl<T> Clone for Batch<T> {
    fn clone(&self) -> Self {
        Self {
            partition: Arc::clone(&self.partition),
            read: Arc::clone(&self.read),
            part: self.part.clone(),
            stop: self.stop.clone(),
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Batch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("partition", &self.partition)
            .field("events", &self.events())
            .finish_non_exhaustive()
    }
}
