//! The class of a failed connection, told from the links of its chain.

use crate::class::ErrorClass;
use crate::class::chain::Link;

/// The class of a request that got no response.
pub(crate) fn class_of_sending<'a>(mut chain: impl Iterator<Item = Link<'a>>) -> ErrorClass {
    if chain.any(|link| names_refused_certificate(&link.to_string())) {
        ErrorClass::Permanent
    } else {
        ErrorClass::Transient
    }
}

/// The class of any other failure. reqwest reports a decode error both for a body that breaks off
/// and for a complete one that is malformed, so only the causes tell the two apart.
#[cfg(any(feature = "reqwest-0-12", feature = "reqwest-0-13"))]
pub(crate) fn class_of_reading<'a>(mut chain: impl Iterator<Item = Link<'a>>) -> ErrorClass {
    if chain.any(is_cut_off) { ErrorClass::Transient } else { ErrorClass::Permanent }
}

/// Recognises a refused certificate by the error's message. A downcast would need each TLS library
/// as a dependency, in the program's version, and native-tls hides its cause anyway. If a message
/// changes, the error is retried.
pub(crate) fn names_refused_certificate(message: &str) -> bool {
    const RUSTLS: &str = "invalid peer certificate";
    const OPENSSL: &str = "certificate verify failed";
    message.starts_with(RUSTLS) || message.contains(OPENSSL)
}

/// The connection broke, or a decompressor ran out of input. A body without a length ends when
/// the connection does, so there only the decompressor notices.
#[cfg(any(feature = "reqwest-0-12", feature = "reqwest-0-13"))]
fn is_cut_off(link: Link<'_>) -> bool {
    use std::io;
    const DEFLATE: &str = "unexpected BufError";
    match link.downcast_ref::<io::Error>() {
        Some(error) => error.kind() == io::ErrorKind::UnexpectedEof || error.to_string() == DEFLATE,
        None => link.is::<hyper::Error>(),
    }
}
