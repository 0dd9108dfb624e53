//! What tonic's `Status` says about retrying.

use crate::class::chain::{Link, links};
use crate::clients::http::transport;
use crate::{CircuitOpen, ErrorClass, TimedOut};
use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;
use tonic::{Code, Status};

/// How gRPC in Go, C, Java, .NET and Rust says that a message is too large. They use the code of a
/// throttle for it.
const TOO_LARGE: [&str; 5] = [
    "larger than max",
    "exceeds maximum size",
    "exceeds the maximum configured message size",
    "exceeded while decompressing message",
    "more than 4GB of data",
];

/// How tonic says that a response ended before its status, as when a proxy loses the server.
const TRUNCATED: [&str; 2] =
    ["protocol error: missing grpc-status trailer", "Unexpected EOF decoding stream"];

/// tonic reads a proxy's error page as a message, and reports that in place of the HTTP status. Without
/// a body, these statuses are `UNAVAILABLE`.
fn is_page_of_a_busy_proxy(message: &str) -> bool {
    let status = message
        .strip_prefix("protocol error: received message with invalid compression flag")
        .and_then(|rest| rest.split_once("while receiving response with status: "));
    status.is_some_and(|(_, status)| matches!(status.get(..3), Some("429" | "502" | "503" | "504")))
}

/// `by_code` is the class of the code alone.
pub(crate) fn class(status: &Status, by_code: ErrorClass) -> ErrorClass {
    // Only a status that was made in this process has sources.
    let mut sources = links(status.source());
    let message = status.message();
    let class = match status.code() {
        Code::ResourceExhausted if TOO_LARGE.iter().any(|text| message.contains(text)) => {
            ErrorClass::Permanent
        }
        Code::Unavailable => transport::class_of_sending(sources),
        Code::DeadlineExceeded if sources.any(<dyn Error>::is::<TimedOut>) => ErrorClass::Transient,
        Code::Internal if is_page_of_a_busy_proxy(message) => ErrorClass::Transient,
        Code::Unknown | Code::Internal | Code::Cancelled
            if TRUNCATED.iter().any(|text| message.starts_with(text))
                || sources.any(is_lost_connection) =>
        {
            ErrorClass::Transient
        }
        _ => by_code,
    };
    match status.metadata().get("grpc-retry-pushback-ms") {
        // By gRPC's rules a value that is negative or unreadable means "do not retry".
        Some(pushback) if class != ErrorClass::Permanent => {
            let wait = pushback.to_str().ok().and_then(|millis| millis.parse().ok());
            wait.map(Duration::from_millis).map_or(ErrorClass::Permanent, ErrorClass::RetryAfter)
        }
        _ => class,
    }
}

/// A stream that the client itself reset, as for a request that it cannot encode, is not lost.
fn is_lost_connection(link: Link<'_>) -> bool {
    if let Some(error) = link.downcast_ref::<h2::Error>() {
        return error.is_io() || error.is_remote();
    }
    link.downcast_ref::<hyper::Error>().is_some_and(|error| {
        error.is_canceled()
            || error.is_closed()
            || error.is_incomplete_message()
            || error.source().is_some_and(<dyn Error>::is::<io::Error>)
    })
}

fn caused_by(code: Code, error: impl Error + Send + Sync + 'static) -> Status {
    let mut status = Status::new(code, error.to_string());
    status.set_source(Arc::new(error));
    status
}

/// `DEADLINE_EXCEEDED`, which [`classify::tonic`](crate::classify::tonic) retries when it comes
/// from here. Needs the feature `tonic-0-14`.
impl From<TimedOut> for Status {
    fn from(error: TimedOut) -> Self {
        caused_by(Code::DeadlineExceeded, error)
    }
}

/// `UNAVAILABLE`. Needs the feature `tonic-0-14`.
impl From<CircuitOpen> for Status {
    fn from(error: CircuitOpen) -> Self {
        caused_by(Code::Unavailable, error)
    }
}
