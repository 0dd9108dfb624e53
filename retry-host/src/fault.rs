//! How a handler failed, in Lambda's terms.

use crate::BoxError;
use crate::step::{caught, marked_class};
use retry_runtime::ErrorClass;
use serde::{Deserialize, Serialize};
use std::fmt::Display;

/// Keeps an error with a whole response in its text from swelling the queue.
const LONGEST_MESSAGE: usize = 32 * 1024;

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
}

impl Fault {
    pub(crate) fn new(class: ErrorClass, error_type: &str, message: impl Display) -> Self {
        let error_message = truncated(&message.to_string(), LONGEST_MESSAGE).to_owned();
        Self { class, payload: ErrorPayload { error_type: error_type.to_owned(), error_message } }
    }

    /// The class is that of the error's mark.
    pub(crate) fn from_error<E: Into<BoxError>>(error: E) -> Self {
        let error = error.into();
        Self::new(marked_class(&*error).unwrap_or(ErrorClass::Transient), short_name::<E>(), error)
    }

    pub(crate) fn is_throttle(&self) -> bool {
        matches!(self.class, ErrorClass::Throttled | ErrorClass::RetryAfter(_))
    }
}

/// Runs the user's code, and makes a panic in it a fault.
pub(crate) async fn guarded<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    caught(work).await.unwrap_or_else(|panic| {
        Err(Fault::new(ErrorClass::Transient, "Runtime.Panic", panic.message()))
    })
}

/// `MyError` for `app::MyError<T>`. A box or a string says nothing about the error.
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
