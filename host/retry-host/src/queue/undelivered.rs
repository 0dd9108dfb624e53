//! A record that waits for its destination.

use crate::progress::Progress;
use crate::store::{Lane, Listed};
use std::fmt;

/// A record that its destination has not taken yet.
///
/// ```
/// fn show(record: &retry_host::UndeliveredRecord) {
///     let id = record.request_id();
///     let destination = if record.is_success() { "on_success" } else { "on_failure" };
///     println!("{}. {id}: {destination} failed {} times", record.position(), record.failed_deliveries());
///     println!("{:?}", serde_json::from_slice::<retry_host::InvocationRecord>(record.json()));
/// }
/// ```
#[derive(Clone)]
pub struct UndeliveredRecord {
    position: u64,
    request_id: String,
    lane: Lane,
    failed_deliveries: u32,
    json: Vec<u8>,
}

impl UndeliveredRecord {
    pub(super) fn read(Listed { id, request_id, payload, notes, lane, .. }: Listed) -> Self {
        let failed_deliveries = Progress::read(&notes).retries;
        Self { position: id.unsigned_abs(), request_id, lane, failed_deliveries, json: payload }
    }

    /// Where the record stands in the list. Give the last one of a page to
    /// [`undelivered_records`](crate::Queue::undelivered_records) for the next page.
    #[must_use]
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The id of its event.
    #[must_use]
    pub fn request_id(&self) -> &str {
        &self.request_id
    }

    /// Whether it waits for `on_success`. If not, it waits for `on_failure`.
    #[must_use]
    pub fn is_success(&self) -> bool {
        self.lane == Lane::SuccessRecord
    }

    /// How often its delivery has failed, since it was made or redriven.
    #[must_use]
    pub fn failed_deliveries(&self) -> u32 {
        self.failed_deliveries
    }

    /// The [`InvocationRecord`](crate::InvocationRecord), byte for byte as it was stored.
    #[must_use]
    pub fn json(&self) -> &[u8] {
        &self.json
    }
}

impl fmt::Debug for UndeliveredRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UndeliveredRecord")
            .field("request_id", &self.request_id)
            .field("destination", &self.lane.destination())
            .field("failed_deliveries", &self.failed_deliveries)
            .finish_non_exhaustive()
    }
}
