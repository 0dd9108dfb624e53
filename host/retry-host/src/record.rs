//! Lambda's destination record.

use crate::fault::{ErrorPayload, Fault};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use std::fmt;
use std::time::SystemTime;

/// How an event ended. `Display` gives Lambda's name for it.
///
/// ```
/// assert_eq!(retry_host::Condition::EventAgeExceeded.to_string(), "EventAgeExceeded");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Condition {
    /// The handler returned `Ok`.
    Success,
    /// No retry was left, or the error allowed none.
    RetriesExhausted,
    /// The event was too old to run, or would have been after the next wait.
    EventAgeExceeded,
    /// The concurrency was 0.
    ZeroReservedConcurrency,
}

impl Condition {
    /// The error message for an event that ended with this condition without any attempt.
    pub(crate) fn why_it_never_ran(self) -> &'static str {
        match self {
            Self::ZeroReservedConcurrency => "the event never ran: the concurrency is 0",
            _ => "the event never ran: it reached the maximum age in the queue",
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// What a [`Destination`](crate::Destination) is told. It serializes to the JSON that Lambda sends.
///
/// ```
/// use retry_host::{BoxError, InvocationRecord};
///
/// async fn alert(record: InvocationRecord) -> Result<(), BoxError> {
///     eprintln!("{}", serde_json::to_string(&record)?);
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InvocationRecord {
    version: String,
    timestamp: String,
    request_context: RequestContext,
    request_payload: Box<RawValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    response_context: Option<ResponseContext>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    response_payload: Option<Box<RawValue>>,
    /// Lambda's JSON has no place for this.
    #[serde(skip)]
    was_throttled: bool,
    #[serde(skip)]
    is_only_copy: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RequestContext {
    pub request_id: String,
    pub function_arn: String,
    pub condition: Condition,
    pub approximate_invoke_count: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResponseContext {
    status_code: u16,
    executed_version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    function_error: Option<String>,
}

/// Reads `null` as `Some`. A handler that returns `()` has the result `null`, which is not the same
/// as having no result.
fn present<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Box<RawValue>>, D::Error> {
    Box::deserialize(deserializer).map(Some)
}

/// What the last attempt gave.
pub(crate) enum Response<'a> {
    NeverRan,
    Result(Box<RawValue>),
    Error(&'a ErrorPayload),
}

impl InvocationRecord {
    pub(crate) fn new(
        request_context: RequestContext,
        request_payload: Box<RawValue>,
        response: Response<'_>,
    ) -> Self {
        let context = |function_error: Option<&str>| ResponseContext {
            status_code: 200,
            executed_version: "$LATEST".to_owned(),
            function_error: function_error.map(str::to_owned),
        };
        let (response_context, response_payload) = match response {
            Response::NeverRan => (None, None),
            Response::Result(result) => (Some(context(None)), Some(result)),
            Response::Error(error) => (Some(context(Some("Unhandled"))), to_raw_value(error).ok()),
        };
        let timestamp = format!("{:.3}", jiff::Timestamp::now());
        Self {
            version: "1.0".to_owned(),
            timestamp,
            request_context,
            request_payload,
            response_context,
            response_payload,
            was_throttled: false,
            is_only_copy: false,
        }
    }

    /// Notes whether the last attempt was throttled.
    pub(crate) fn throttled(self, was_throttled: bool) -> Self {
        Self { was_throttled, ..self }
    }

    pub(crate) fn only_copy(self) -> Self {
        Self { is_only_copy: true, ..self }
    }

    /// The record of a trigger's handler that failed. Its attribute's retries are one invocation.
    pub(crate) fn of_trigger(name: &str, payload: Box<RawValue>, fault: &Fault) -> Self {
        let request = RequestContext {
            request_id: uuid::Uuid::new_v4().to_string(),
            function_arn: name.to_owned(),
            condition: Condition::RetriesExhausted,
            approximate_invoke_count: 1,
        };
        Self::new(request, payload, Response::Error(&fault.payload)).throttled(fault.is_throttle())
    }

    /// When the event ended, to the millisecond. An invoker's record that arrives twice
    /// has the same timestamp and request id both times.
    ///
    /// `None` if the record was deserialized from JSON whose `timestamp` is not a time.
    ///
    /// ```
    /// # fn show(record: retry_host::InvocationRecord) {
    /// let identity = (record.request_id(), record.timestamp());
    /// # }
    /// ```
    #[must_use]
    pub fn timestamp(&self) -> Option<SystemTime> {
        self.timestamp.parse::<jiff::Timestamp>().ok()?.try_into().ok()
    }

    /// The id that `invoke` returned, or a message's id. An event that is redriven has a record for each time it ends.
    ///
    /// ```
    /// # fn show(record: retry_host::InvocationRecord) {
    /// println!("{} is over", record.request_id());
    /// # }
    /// ```
    #[must_use]
    pub fn request_id(&self) -> &str {
        &self.request_context.request_id
    }

    /// How the event ended.
    ///
    /// ```
    /// # fn show(record: retry_host::InvocationRecord) {
    /// let too_old = record.condition() == retry_host::Condition::EventAgeExceeded;
    /// # }
    /// ```
    #[must_use]
    pub fn condition(&self) -> Condition {
        self.request_context.condition
    }

    /// How often the handler was called.
    ///
    /// ```
    /// # fn show(record: retry_host::InvocationRecord) {
    /// let never_ran = record.invoke_count() == 0;
    /// # }
    /// ```
    #[must_use]
    pub fn invoke_count(&self) -> u32 {
        self.request_context.approximate_invoke_count
    }

    /// The event, as JSON.
    ///
    /// ```
    /// # fn show(record: retry_host::InvocationRecord) -> serde_json::Result<()> {
    /// let width: u32 = serde_json::from_str(record.request_payload())?;
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn request_payload(&self) -> &str {
        self.request_payload.get()
    }

    /// Whether the events are kept nowhere else once the destination has taken the record, as with a
    /// stream's failed batch. A destination must then not leave them out to make the record fit, but
    /// return [`RecordTooLarge`](crate::RecordTooLarge), which has an example.
    #[must_use]
    pub fn is_only_copy(&self) -> bool {
        self.is_only_copy
    }

    /// The result, or `{"errorType":..,"errorMessage":..}`, as JSON. `None` if the event never ran.
    ///
    /// ```
    /// # fn show(record: retry_host::InvocationRecord) {
    /// println!("{}", record.response_payload().unwrap_or("it never ran"));
    /// # }
    /// ```
    #[must_use]
    pub fn response_payload(&self) -> Option<&str> {
        self.response_payload.as_deref().map(RawValue::get)
    }

    /// The `ErrorCode` of Lambda's dead-letter queue: 200 if the handler failed, and 429 if its
    /// last attempt was throttled or it never ran. `None` for a success.
    ///
    /// Lambda's JSON does not tell a throttle from another error, so a record that you have
    /// deserialized gives 200 for both.
    ///
    /// ```
    /// # fn show(record: retry_host::InvocationRecord) {
    /// let handler_failed = record.error_code() == Some(200);
    /// # }
    /// ```
    #[must_use]
    pub fn error_code(&self) -> Option<u16> {
        let response = self.response_context.as_ref().filter(|_| !self.was_throttled);
        let code = response.map_or(429, |response| response.status_code);
        (self.condition() != Condition::Success).then_some(code)
    }

    /// The last error with its causes, or why the event did not run. `None` for a success.
    ///
    /// ```
    /// # fn show(record: retry_host::InvocationRecord) {
    /// if let Some(message) = record.error_message() {
    ///     eprintln!("{} failed: {message}", record.request_id());
    /// }
    /// # }
    /// ```
    #[must_use]
    pub fn error_message(&self) -> Option<String> {
        self.error_code()?;
        let error = self.response_payload().and_then(|json| serde_json::from_str(json).ok());
        Some(error.map_or_else(
            || self.condition().why_it_never_ran().to_owned(),
            |error: ErrorPayload| error.error_message,
        ))
    }
}
