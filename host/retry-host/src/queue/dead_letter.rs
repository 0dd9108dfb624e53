//! An event that failed for good.

use crate::Condition;
use crate::store::Listed;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// What is stored of a dead letter beside its event. Databases hold this JSON, so its keys must not
/// change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Details {
    pub condition: Condition,
    pub error_code: u16,
    pub error_message: String,
    pub failed_at_ms: u64,
}

/// An event that failed for good, kept in the store until it is redriven or deleted.
///
/// ```
/// fn show(letter: &retry_host::DeadLetter) {
///     println!("{}: {}: {:?}", letter.request_id(), letter.condition(), letter.error_message());
/// }
/// ```
#[derive(Clone)]
pub struct DeadLetter {
    position: u64,
    request_id: String,
    payload: Vec<u8>,
    details: Details,
}

impl DeadLetter {
    /// Details that cannot be read are replaced by a message that says so. An error here would hide
    /// this event and the letters after it.
    pub(crate) fn read(Listed { id, request_id, payload, notes, .. }: Listed) -> Self {
        let details = serde_json::from_str(&notes).unwrap_or_else(|error| Details {
            condition: Condition::RetriesExhausted,
            error_code: 500,
            error_message: format!("the stored details cannot be read: {error}"),
            failed_at_ms: 0,
        });
        Self { position: id.unsigned_abs(), request_id, payload, details }
    }

    /// The time since the event failed, by this machine's clock. `None` if the details are damaged.
    pub(crate) fn age(&self) -> Option<Duration> {
        (self.details.failed_at_ms > 0).then(|| self.failed_at().elapsed().unwrap_or_default())
    }

    /// Where the letter stands in the list. Give the last one of a page to
    /// [`dead_letters`](crate::Invoker::dead_letters) for the next page.
    ///
    /// ```
    /// # fn next(page: Vec<retry_host::DeadLetter>) {
    /// let after = page.last().map(|letter| letter.position());
    /// # }
    /// ```
    #[must_use]
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The id that `invoke` returned: Lambda's `RequestID`.
    ///
    /// ```
    /// # async fn again(invoker: retry_host::Invoker<u32>, letter: retry_host::DeadLetter) -> Result<(), retry_host::Error> {
    /// invoker.redrive(letter.request_id()).await?;
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn request_id(&self) -> &str {
        &self.request_id
    }

    /// The event's JSON, byte for byte as it was stored.
    ///
    /// ```
    /// # fn read(letter: retry_host::DeadLetter) -> serde_json::Result<()> {
    /// let width: u32 = serde_json::from_slice(letter.payload())?;
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn payload(&self) -> &[u8] {
        &self.payload
    }

    /// How the event ended.
    ///
    /// ```
    /// # fn read(letter: retry_host::DeadLetter) {
    /// let too_old = letter.condition() == retry_host::Condition::EventAgeExceeded;
    /// # }
    /// ```
    #[must_use]
    pub fn condition(&self) -> Condition {
        self.details.condition
    }

    /// Lambda's `ErrorCode`: 200 after a function error, 429 after a throttle or if it never ran.
    /// It is 500 if the stored details of the failure are damaged.
    ///
    /// ```
    /// # fn read(letter: retry_host::DeadLetter) {
    /// let worth_another_try = letter.error_code() == 429;
    /// # }
    /// ```
    #[must_use]
    pub fn error_code(&self) -> u16 {
        self.details.error_code
    }

    /// Lambda's `ErrorMessage`: the first 1,024 bytes of the last error.
    ///
    /// ```
    /// # fn read(letter: retry_host::DeadLetter) {
    /// println!("{:?}", letter.error_message());
    /// # }
    /// ```
    #[must_use]
    pub fn error_message(&self) -> &str {
        &self.details.error_message
    }

    /// When the event became a dead letter.
    ///
    /// ```
    /// # fn read(letter: retry_host::DeadLetter) {
    /// let kept_for = letter.failed_at().elapsed().unwrap_or_default();
    /// # }
    /// ```
    #[must_use]
    pub fn failed_at(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis(self.details.failed_at_ms)
    }
}

impl fmt::Debug for DeadLetter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeadLetter")
            .field("request_id", &self.request_id)
            .field("payload", &String::from_utf8_lossy(&self.payload))
            .field("condition", &self.condition())
            .field("error_message", &self.error_message())
            .finish_non_exhaustive()
    }
}
