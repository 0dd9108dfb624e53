//! An event that failed for good.

use crate::fault::truncated;
use crate::progress::Progress;
use crate::store::{History, Letter, Listed};
use crate::{Condition, json};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// What is stored of a dead letter beside its event. Databases hold this JSON, so its keys must not
/// change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Details {
    condition: Condition,
    error_code: u16,
    error_message: String,
    failed_at_ms: u64,
}

/// What is stored of a dead letter's attempts, as JSON whose keys must not change.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AttemptSummary {
    count: u32,
    last: LastAttempt,
    error_type: Option<String>,
}

/// What to store for an event that was given up.
pub(crate) fn letter(progress: &Progress, condition: Condition, last: LastAttempt) -> Letter {
    let error = progress.last_error.as_ref();
    let message = error.map_or(condition.why_it_never_ran(), |error| &error.error_message);
    let details = Details {
        condition,
        error_code: if error.is_none() || progress.last_was_throttle { 429 } else { 200 },
        error_message: truncated(message, 1024).to_owned(),
        failed_at_ms: UNIX_EPOCH
            .elapsed()
            .map_or(0, |since| since.as_millis().try_into().unwrap_or(0)),
    };
    let error_type = error.map(|error| error.error_type.clone());
    let attempts = AttemptSummary { count: progress.invocations, last, error_type };
    Letter { details: json::ascii(&details), attempts: json::ascii(&attempts) }
}

/// What is known of a [`DeadLetter`]'s last attempt.
///
/// ```
/// fn may_have_succeeded(letter: &retry_host::DeadLetter) -> bool {
///     letter.last_attempt().is_none_or(|last| last == retry_host::LastAttempt::Unknown)
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum LastAttempt {
    /// The handler returned an error, panicked, or was cut off by its timeout.
    Failed,
    /// The handler was never called, or was only interrupted by a shutdown.
    NeverRan,
    /// Its worker was lost, so the handler may have succeeded.
    Unknown,
}

impl fmt::Display for LastAttempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Failed => "failed",
            Self::NeverRan => "never ran",
            Self::Unknown => "unknown",
        })
    }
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
    key: Option<String>,
    arrived_at: Option<SystemTime>,
    attempts: Option<AttemptSummary>,
}

impl DeadLetter {
    /// Details that cannot be read are replaced by a message that says so. An error here would hide
    /// this event and the letters after it.
    pub(crate) fn read(Listed { id, request_id, payload, notes, history, .. }: Listed) -> Self {
        let details = serde_json::from_str(&notes).unwrap_or_else(|error| Details {
            condition: Condition::RetriesExhausted,
            error_code: 500,
            error_message: format!("the stored details cannot be read: {error}"),
            failed_at_ms: 0,
        });
        let History { key, arrived_at, attempts } = history;
        let key = key.map(|key| String::from_utf8_lossy(&key).into_owned());
        let attempts = attempts.and_then(|json| serde_json::from_str(&json).ok());
        Self {
            position: id.unsigned_abs(),
            request_id,
            payload,
            details,
            key,
            arrived_at,
            attempts,
        }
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

    /// Whether the last attempt failed, never ran or has an unknown outcome. A letter that was made
    /// before release 0.2.0 has `None` here and in the four methods that follow.
    ///
    /// ```
    /// # fn read(letter: retry_host::DeadLetter) {
    /// let may_have_succeeded = letter.last_attempt() == Some(retry_host::LastAttempt::Unknown);
    /// # }
    /// ```
    #[must_use]
    pub fn last_attempt(&self) -> Option<LastAttempt> {
        self.attempts.as_ref().map(|attempts| attempts.last)
    }

    /// The attempts that were counted: the record's `approximateInvokeCount`.
    ///
    /// ```
    /// # fn read(letter: retry_host::DeadLetter) {
    /// let was_retried = letter.attempts().is_some_and(|attempts| attempts > 1);
    /// # }
    /// ```
    #[must_use]
    pub fn attempts(&self) -> Option<u32> {
        self.attempts.as_ref().map(|attempts| attempts.count)
    }

    /// The `errorType` of the last error, if there was one.
    ///
    /// ```
    /// # fn read(letter: retry_host::DeadLetter) {
    /// let timed_out = letter.error_type() == Some("Sandbox.Timedout");
    /// # }
    /// ```
    #[must_use]
    pub fn error_type(&self) -> Option<&str> {
        self.attempts.as_ref()?.error_type.as_deref()
    }

    /// The event's [key](crate::InvokeOptions::key), if it had one.
    ///
    /// ```
    /// # fn read(letter: retry_host::DeadLetter) {
    /// let is_order_7 = letter.key() == Some("order-7");
    /// # }
    /// ```
    #[must_use]
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// When the event was added or last redriven. For one with a delay, it is when that ended.
    ///
    /// ```
    /// # fn read(letter: retry_host::DeadLetter) {
    /// let tried_for = letter.arrived_at().map(|time| letter.failed_at().duration_since(time));
    /// # }
    /// ```
    #[must_use]
    pub fn arrived_at(&self) -> Option<SystemTime> {
        self.arrived_at
    }
}

impl fmt::Debug for DeadLetter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeadLetter")
            .field("request_id", &self.request_id)
            .field("payload", &String::from_utf8_lossy(&self.payload))
            .field("condition", &self.condition())
            .field("last_attempt", &self.last_attempt())
            .field("error_message", &self.error_message())
            .finish_non_exhaustive()
    }
}
