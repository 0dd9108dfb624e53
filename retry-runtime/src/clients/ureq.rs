//! What ureq's error says about retrying.

use super::http::transport;
use crate::class::chain::links;
use crate::{ErrorClass, classify};
use std::io;
use ureq::Error;

pub(crate) fn class(error: &Error) -> ErrorClass {
    match error {
        Error::StatusCode(status) => classify::http(*status, None),
        // rustls reports any failed handshake as invalid data.
        Error::Io(error)
            if error.kind() == io::ErrorKind::InvalidData && error.get_ref().is_some() =>
        {
            transport::class_of_sending(links(Some(error)))
        }
        Error::Io(error) => classify::io(error),
        Error::Timeout(_)
        | Error::HostNotFound
        | Error::ConnectionFailed
        | Error::ConnectProxyFailed(_) => ErrorClass::Transient,
        // `read_json` parses as it reads, so the connection's failures come this way too.
        Error::Json(error) => match error.io_error_kind() {
            Some(io::ErrorKind::Other) => by_message(&error.to_string()),
            Some(kind) => classify::io(&kind.into()),
            None => ErrorClass::Permanent,
        },
        _ => by_message(&error.to_string()),
    }
}

/// For an error that is hidden in another, and for the variants that need a newer ureq or one of its
/// features. To turn such a feature on would change how the program's requests are sent.
fn by_message(message: &str) -> ErrorClass {
    // "other" comes from a connector of the program's own.
    const TRANSIENT: [&str; 5] = [
        "body data reading stalled",
        "timeout: ",
        "other: ",
        "protocol: chunk ",
        "protocol: http parse fail",
    ];
    const CUT_OFF: [&str; 5] = [
        "stalled",
        "Peer disconnected",
        "unexpected end of file",
        "incomplete deflate stream",
        "(os error ",
    ];
    let is_transient = match message.split_once(": ") {
        Some(("rustls" | "native-tls", cause)) => !transport::names_refused_certificate(cause),
        Some((what, cause)) if what.ends_with("decompression failed") => {
            CUT_OFF.iter().any(|text| cause.contains(text))
        }
        _ => TRANSIENT.iter().any(|start| message.starts_with(start)),
    };
    if is_transient { ErrorClass::Transient } else { ErrorClass::Permanent }
}
