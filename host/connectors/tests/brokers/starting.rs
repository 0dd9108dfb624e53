//! Triggers that several files of tests start.

use retry_host::{BoxError, InvocationContext, QueueSource, QueueTrigger};
use retry_runtime::{Classify, ClassifyExt, ErrorClass};
use serde_json::Value;
use testlog::{Log, logging};

/// Fails every message for good. The log gets the records.
pub async fn declining(source: impl QueueSource) -> (QueueTrigger, Log<Value>) {
    let records = Log::new();
    let handler = async |_: Vec<u8>, _: InvocationContext| Err::<(), _>("declined").permanent();
    let builder = QueueTrigger::bytes_builder("ship", source, handler).on_failure(records.clone());
    (builder.start().await.unwrap(), records)
}

/// Takes every message. The log gets their bytes.
pub async fn taking(source: impl QueueSource) -> (QueueTrigger, Log<Vec<u8>>) {
    let bodies = Log::new();
    let handler = logging!(bodies, |body: Vec<u8>, _: InvocationContext| bodies.push(body));
    (QueueTrigger::bytes_builder("ship", source, handler).start().await.unwrap(), bodies)
}

/// Checks that the trigger does not start, for this cause. Returns all that the error can print.
pub async fn refusal(source: impl QueueSource, class: ErrorClass, cause: &str) -> String {
    let handler = async |(): (), _: InvocationContext| Ok::<(), BoxError>(());
    let error = QueueTrigger::builder("ship", source, handler).start().await.unwrap_err();
    assert!(error.to_string().contains(cause), "{error}");
    assert_eq!(error.classify(), class, "{error}");
    format!("{error:?}")
}
