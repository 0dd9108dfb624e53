//! How a handler failed, in Lambda's terms.

use crate::runtime_private::{
    HeldBack, Registered, caught, chain_class, class_of_type, is_refusal, marked_class, redacted,
    with_causes,
};
use crate::{BoxError, ErrorKind};
use retry_runtime::ErrorClass;
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::error::Error;
use std::fmt::Display;

/// Keeps an error with a whole response in its text from swelling the queue.
const LONGEST_MESSAGE: usize = 32 * 1024;

pub(crate) const UNREADABLE: &str = "Runtime.UnmarshalError";

/// Lambda's error payload. It is stored, so its keys are fixed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ErrorPayload {
    pub error_type: String,
    pub error_message: String,
}

pub(crate) struct Fault {
    pub class: ErrorClass,
    pub payload: ErrorPayload,
    /// What the log gets, if the message may quote the event.
    for_log: Option<String>,
    /// Set if a breaker or a limiter of the handler's own is the cause.
    pub held_back: Option<HeldBack>,
}

impl Fault {
    pub(crate) fn new(class: ErrorClass, error_type: &str, message: impl Display) -> Self {
        let error_message = truncated(&redacted(&message.to_string()), LONGEST_MESSAGE).to_owned();
        Self {
            class,
            payload: ErrorPayload { error_type: error_type.to_owned(), error_message },
            for_log: None,
            held_back: None,
        }
    }

    /// The class is the one in the error's chain.
    pub(crate) fn from_error<E: Into<BoxError>>(error: E) -> Self {
        let error = error.into();
        Self::of::<E>(class_in(&*error), &*error)
    }

    fn of<E>(class: ErrorClass, error: &(dyn Error + 'static)) -> Self {
        let held_back = is_refusal(error).then(HeldBack::default);
        Self { held_back, ..Self::new(class, short_name::<E>(), with_causes(error)) }
    }

    /// Adds what the handler's last call has told.
    pub(crate) fn after(self, told: Option<HeldBack>) -> Self {
        Self { held_back: told.or(self.held_back), ..self }
    }

    /// A call that a guard did not let through is a throttle, whatever the handler has made of its error.
    pub(crate) fn excuse(&mut self) {
        if self.held_back.is_some_and(|it| !it.has_own_error) && !self.is_throttle() {
            self.class = ErrorClass::Throttled;
        }
    }

    /// The fault has the `given` class. Without one, its class is found by the same rules as under
    /// the retry attributes.
    pub(crate) fn from_handler<E>(error: E, given: Option<ErrorClass>) -> Self
    where
        E: Into<BoxError> + 'static,
    {
        let any: &dyn Any = &error;
        let report = (any.downcast_ref::<anyhow::Error>().map(|report| &**report))
            .or_else(|| any.downcast_ref::<eyre::Report>().map(|report| &**report));
        let class = given.or_else(|| report.map(|report| class_in(report)));
        let told = report.filter(|report| is_refusal(*report)).map(|_| HeldBack::default());
        let error = error.into();
        let is_own = Registered::has::<E>() && !is_shutdown(&*error);
        let class = class.or_else(|| class_of_type(&*error).filter(|_| is_own));
        Self::of::<E>(class.unwrap_or_else(|| class_in(&*error)), &*error).after(told)
    }

    pub(crate) fn unreadable(cause: impl Display) -> Self {
        Self::new(ErrorClass::Permanent, UNREADABLE, cause)
    }

    /// The message goes only where the event's bytes go too.
    pub(crate) fn unreadable_json(error: &serde_json::Error) -> Self {
        Self { for_log: Some(without_values(error)), ..Self::unreadable(error) }
    }

    pub(crate) fn for_log(&self) -> &str {
        self.for_log.as_deref().unwrap_or(&self.payload.error_message)
    }

    pub(crate) fn is_throttle(&self) -> bool {
        matches!(self.class, ErrorClass::Throttled | ErrorClass::RetryAfter(_))
    }
}

/// Of serde's messages only those parts are kept that come from the type and not from the event.
fn without_values(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let begins = |starts: &[&str]| {
        starts.iter().find(|start| message.starts_with(**start)).map(|start| (*start).to_owned())
    };
    if !error.is_data() || begins(&["missing field", "duplicate field", "invalid length"]).is_some()
    {
        return message;
    }
    let mismatch = begins(&["invalid type", "invalid value", "unknown variant", "unknown field"]);
    match mismatch.zip(message.rsplit_once(", expected ")) {
        Some((mismatch, (_, expected))) => format!("{mismatch}, expected {expected}"),
        None => format!(
            "the event does not fit its type at line {} column {}",
            error.line(),
            error.column()
        ),
    }
}

fn class_in(error: &(dyn Error + 'static)) -> ErrorClass {
    let class = if is_shutdown(error) { marked_class } else { chain_class };
    class(Some(error)).unwrap_or(ErrorClass::Transient)
}

/// Whether a handler could not pass its work on because another invoker has shut down. That error's
/// class is permanent, but the event can still succeed after a restart, so the class is not used
/// for it.
fn is_shutdown(error: &(dyn Error + 'static)) -> bool {
    links(error)
        .filter_map(|link| link.downcast_ref::<crate::Error>())
        .any(|error| error.kind() == ErrorKind::ShutDown)
}

/// An error and its sources. They are limited, because they may lead back to it.
pub(crate) fn links<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&link| link.source()).take(4096)
}

/// Runs the user's code, and makes a panic in it a fault.
pub(crate) async fn guarded<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    caught(work).await.unwrap_or_else(|panic| {
        Err(Fault::new(ErrorClass::Transient, "Runtime.Panic", panic.message()))
    })
}

/// `MyError` for `app::MyError<T>`. The name of a box, a string or a mark says nothing about the
/// error, so those give `Error`.
fn short_name<E>() -> &'static str {
    let path = std::any::type_name::<E>().split('<').next().unwrap_or_default();
    match path.rsplit("::").next() {
        None | Some("Box" | "String" | "&str" | "Marked") => "Error",
        Some(name) => name,
    }
}

pub(crate) fn truncated(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
