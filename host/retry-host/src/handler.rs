//! A handler of one event, `async fn(T, InvocationContext)`, with its types erased.

use crate::fault::Fault;
use crate::{BoxError, BoxFuture, InvocationContext};
use retry_runtime::ErrorClass;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use std::sync::Arc;

/// Lambda's limit on a response.
const LARGEST_RESULT: usize = 6 << 20;

/// How a call ended. A success has the result's JSON if there is a success destination to send it
/// to.
pub(crate) type Ending = Result<Option<Box<RawValue>>, Fault>;
/// Reads an event's bytes, and calls the handler.
pub(crate) type EventHandler =
    Box<dyn Fn(&[u8], InvocationContext) -> serde_json::Result<BoxFuture<Ending>> + Send + Sync>;

/// The flag says whether the result's JSON is needed.
type Call<T, E> =
    Arc<dyn Fn(T, InvocationContext, bool) -> BoxFuture<Result<Ending, E>> + Send + Sync>;
type Classifier<E> = Arc<dyn Fn(&E) -> ErrorClass + Send + Sync>;

/// A handler that still has its types. A builder holds it in this form, because `classify` needs
/// the error type.
pub(crate) struct TypedHandler<T, E> {
    call: Call<T, E>,
    pub classifier: Option<Classifier<E>>,
}

impl<T: 'static, E: Into<BoxError> + 'static> TypedHandler<T, E> {
    pub(crate) fn new<F, R>(
        handler: impl Fn(T, InvocationContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, E>> + Send + 'static,
        R: Serialize,
    {
        let call: Call<T, E> = Arc::new(move |event, context, encodes| {
            let call = handler(event, context);
            Box::pin(async move {
                call.await.map(|result| encodes.then(|| encode(&result)).transpose())
            })
        });
        Self { call, classifier: None }
    }

    pub(crate) fn erased(
        &self,
        read: fn(&[u8]) -> serde_json::Result<T>,
        encodes: bool,
    ) -> EventHandler {
        let (handler, classifier) = (Arc::clone(&self.call), self.classifier.clone());
        Box::new(move |payload, context| {
            let call = handler(read(payload)?, context, encodes);
            let classifier = classifier.clone();
            Ok(Box::pin(async move {
                call.await.map_err(|error| {
                    let class = classifier.map(|classify| classify(&error));
                    Fault::from_handler(error, class)
                })?
            }))
        })
    }
}

/// Reads an event's JSON. Senders on Windows often begin it with a byte order mark.
pub(crate) fn read<'a, T: Deserialize<'a>>(event: &'a [u8]) -> serde_json::Result<T> {
    serde_json::from_slice(event.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(event))
}

/// Writes the result as JSON. A result that cannot be written, or is too large, is a permanent
/// failure, because the handler has already done its work.
fn encode(result: &impl Serialize) -> Result<Box<RawValue>, Fault> {
    let json = to_raw_value(result)
        .map_err(|error| Fault::new(ErrorClass::Permanent, "Runtime.MarshalError", error))?;
    if json.get().len() > LARGEST_RESULT {
        let message = "the result's JSON is over 6 MiB; store it elsewhere and return its key";
        return Err(Fault::new(ErrorClass::Permanent, "Function.ResponseSizeTooLarge", message));
    }
    Ok(json)
}
