//! Classes for common errors, as plain functions.
//!
//! [Register](crate::register_classify) one for its type, or give it to the `classify` option, to
//! `#[classify(with = ..)]` or to
//! [`.classified_by(..)`](crate::ClassifyExt::classified_by).
//!
//! ```
//! use retry_runtime::{classify, fixed_delay_retry};
//!
//! #[fixed_delay_retry(4, "00:00:10", classify = classify::io)]
//! fn load(path: &str) -> std::io::Result<String> {
//!     std::fs::read_to_string(path)
//! }
//!
//! assert!(load("no such file").is_err()); // at once: waiting will not create it
//! ```

use crate::class::ErrorClass;
use crate::class::chain::{chain_class, links, marked_class, typed_class};
use crate::class::mark::{ErrorPointer, class_of_mark};
#[cfg(any(feature = "reqwest-0-12", feature = "reqwest-0-13"))]
use crate::clients::http::transport;
use crate::clients::http::{headers::Headers, status};
use std::error::Error;
use std::io::{self, ErrorKind};

/// An I/O error is permanent when the request itself is at fault (a missing file, no permission,
/// bad input or data), and otherwise transient. A mark inside it comes first, and a
/// [`Classify`](trait@crate::Classify) type inside it comes before `Transient`.
///
/// ```
/// # use {retry_runtime::{ErrorClass, classify}, std::io::ErrorKind};
/// assert_eq!(classify::io(&ErrorKind::ConnectionReset.into()), ErrorClass::Transient);
/// assert_eq!(classify::io(&ErrorKind::NotFound.into()), ErrorClass::Permanent);
/// ```
#[must_use]
pub fn io(error: &io::Error) -> ErrorClass {
    marked_class(Some(error)).unwrap_or_else(|| match error.kind() {
        ErrorKind::NotFound
        | ErrorKind::PermissionDenied
        | ErrorKind::AlreadyExists
        | ErrorKind::InvalidInput
        | ErrorKind::InvalidData
        | ErrorKind::InvalidFilename
        | ErrorKind::Unsupported
        | ErrorKind::NotADirectory
        | ErrorKind::IsADirectory
        | ErrorKind::DirectoryNotEmpty
        | ErrorKind::ReadOnlyFilesystem
        | ErrorKind::NotSeekable
        | ErrorKind::FileTooLarge
        | ErrorKind::CrossesDevices
        | ErrorKind::TooManyLinks
        | ErrorKind::ArgumentListTooLong => ErrorClass::Permanent,
        // The error itself is passed over, for this function may be registered as its class.
        _ => typed_class(links(Some(error)).nth(1)).unwrap_or(ErrorClass::Transient),
    })
}

/// 429 is a throttle, and 503 and 529 are [`Overloaded`](ErrorClass::Overloaded). 408, 425 and the other
/// 5xx but 501 and 505 are transient. The rest is permanent.
///
/// `retry_after` is the `Retry-After` header: seconds, which may have a fraction, a Unix time, or an
/// HTTP date. It turns a status that is retried, and 403 and 413, into [`ErrorClass::RetryAfter`].
/// A header that cannot be read is ignored. Where you have all the headers, use [`response`].
///
/// ```
/// # use {retry_runtime::{ErrorClass, classify}, std::time::Duration};
/// assert_eq!(classify::http(429, Some("30")), ErrorClass::RetryAfter(Duration::from_secs(30)));
/// assert_eq!(classify::http(400, Some("30")), ErrorClass::Permanent);
/// ```
#[must_use]
pub fn http(status: u16, retry_after: Option<&str>) -> ErrorClass {
    status::class(status, &Headers::new(retry_after.map(|value| ("retry-after", value)).as_slice()))
}

/// The class of a response from any client, or `None` if its status is below 400.
///
/// The status goes by [`http`]. The wait comes from `Retry-After` and its forms in milliseconds, or
/// else from the rate-limit headers of a spent quota. A time is measured from the response's `Date`.
/// `x-should-retry`, `stripe-should-retry` and a throttle in `x-amzn-errortype` overrule the status.
///
/// `headers` is a `&HeaderMap`, or any other pairs of names and values.
///
/// ```
/// # use {retry_runtime::{ErrorClass, classify}, std::time::Duration};
/// let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "30")];
/// let wait = ErrorClass::RetryAfter(Duration::from_secs(30));
/// assert_eq!(classify::response(403_u16, spent), Some(wait));
/// assert_eq!(classify::response(200_u16, spent), None);
/// ```
#[must_use]
pub fn response(
    status: impl Into<u16>,
    headers: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>,
) -> Option<ErrorClass> {
    let status = status.into();
    (status >= 400).then(|| status::class(status, &Headers::new(&Vec::from_iter(headers))))
}

/// `UNAVAILABLE` (14) and `ABORTED` (10) are transient, `RESOURCE_EXHAUSTED` (8) is a throttle, and
/// every other gRPC status code is permanent.
///
/// `ABORTED` asks for the whole transaction again, so retry the function that begins it.
///
/// ```
/// # use retry_runtime::{ErrorClass, classify};
/// assert_eq!(classify::grpc(14), ErrorClass::Transient);
/// ```
#[must_use]
pub fn grpc(code: i32) -> ErrorClass {
    match code {
        10 | 14 => ErrorClass::Transient,
        8 => ErrorClass::Throttled,
        _ => ErrorClass::Permanent,
    }
}

/// The class of a status from tonic 0.14. Needs the feature `tonic-0-14`.
///
/// The code goes by [`grpc`], but for what the code alone does not tell:
///
/// - A connection that is lost during the call is transient, and so is the option `timeout`.
/// - A message that is too large and a refused certificate are permanent.
/// - `grpc-retry-pushback-ms` gives the wait of a status that is retried. If it is negative, the
///   status is permanent.
///
/// ```
/// use retry_runtime::{ErrorClass, classify, register_classify};
///
/// register_classify!(tonic::Status => classify::tonic);
///
/// assert_eq!(classify::tonic(&tonic::Status::not_found("no order 7")), ErrorClass::Permanent);
/// ```
#[cfg(feature = "tonic-0-14")]
#[must_use]
pub fn tonic(status: &tonic::Status) -> ErrorClass {
    crate::clients::grpc::class(status, grpc(status.code().into()))
}

/// PostgreSQL's serialization failures, deadlocks, lost connections, shortages, lock conflicts,
/// shutdowns and I/O faults are transient. Every other SQLSTATE is permanent, including `08007`:
/// there the commit may have happened.
///
/// ```
/// # use retry_runtime::{ErrorClass, classify};
/// assert_eq!(classify::sqlstate("40001"), ErrorClass::Transient);
/// assert_eq!(classify::sqlstate("23505"), ErrorClass::Permanent);
/// ```
#[must_use]
pub fn sqlstate(code: &str) -> ErrorClass {
    const TRANSIENT: [&str; 21] = [
        "40001", "40P01", "08000", "08001", "08003", "08004", "08006", "53000", "53100", "53200",
        "53300", "53400", "55000", "55006", "55P03", "57P01", "57P02", "57P03", "57P05", "58000",
        "58030",
    ];
    if TRANSIENT.iter().any(|known| known.eq_ignore_ascii_case(code)) {
        ErrorClass::Transient
    } else {
        ErrorClass::Permanent
    }
}

/// The class of an error from sqlx 0.9, on PostgreSQL, MySQL or SQLite. Needs the feature `sqlx-0-9`.
///
/// A lost connection, a full pool, a deadlock, a serialization failure and a busy database are transient.
/// A violated constraint, a bad statement, a missing row and a refused login are permanent.
///
/// If the connection is lost during a commit, that commit may have happened. The error does not tell, so a
/// body must call [`no_more_retries`](crate::RetryContext::no_more_retries) there. Outside a transaction,
/// each statement that writes is such a commit.
///
/// ```
/// use retry_runtime::{ErrorClass, classify};
///
/// assert_eq!(classify::sqlx(&sqlx::Error::PoolTimedOut), ErrorClass::Transient);
/// assert_eq!(classify::sqlx(&sqlx::Error::RowNotFound), ErrorClass::Permanent);
/// ```
#[cfg(all(feature = "sqlx-0-9", not(target_family = "wasm")))]
#[must_use]
pub fn sqlx(error: &sqlx::Error) -> ErrorClass {
    crate::clients::sqlx::class(error)
}

/// The class of an error from ureq 3. Needs the feature `ureq-3`.
///
/// Connect errors, timeouts and cut-off messages are transient, and a status goes by [`http`]. A bad
/// request, a refused certificate, a redirect loop, a body over the limit and a complete body that does not
/// decode are permanent.
///
/// ureq's error keeps no headers. To honour `Retry-After`, turn `http_status_as_error` off, and give the
/// response to [`response`].
///
/// ```
/// use retry_runtime::{classify, exponential_backoff_retry};
///
/// #[exponential_backoff_retry(5, "1h", "1d", classify = classify::ureq)]
/// fn fetch(url: &str) -> Result<String, ureq::Error> {
///     ureq::get(url).call()?.body_mut().read_to_string()
/// }
///
/// assert!(fetch("not a URL").is_err()); // at once
/// ```
#[cfg(all(feature = "ureq-3", not(target_family = "wasm")))]
#[must_use]
pub fn ureq(error: &ureq::Error) -> ErrorClass {
    crate::clients::ureq::class(error)
}

/// The class of an error from reqwest 0.13. Needs the feature `reqwest-0-13`.
///
/// Connect errors, timeouts and cut-off messages are transient, and a status goes by [`http`]. A
/// bad request, a refused certificate, a redirect loop and a complete body that does not decode
/// are permanent.
///
/// reqwest's error keeps no headers: to honour `Retry-After`, use
/// [`check_status`](crate::ResponseExt::check_status).
///
/// ```
/// use retry_runtime::{classify, exponential_backoff_retry};
///
/// #[exponential_backoff_retry(5, "200ms", "10s", classify = classify::reqwest)]
/// async fn fetch(client: &reqwest::Client, url: &str) -> reqwest::Result<String> {
///     client.get(url).send().await?.error_for_status()?.text().await
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// let error = fetch(&reqwest::Client::new(), "not a URL").await.unwrap_err();
/// assert_eq!(classify::reqwest(&error), retry_runtime::ErrorClass::Permanent);
/// # }
/// ```
#[cfg(feature = "reqwest-0-13")]
#[must_use]
pub fn reqwest(error: &reqwest::Error) -> ErrorClass {
    match error.status() {
        Some(status) => http(status.as_u16(), None),
        None if error.is_timeout() => ErrorClass::Transient,
        None if error.is_request() => transport::class_of_sending(links(Some(error))),
        None => transport::class_of_reading(links(Some(error))),
    }
}

/// The class of an error from reqwest 0.12, by the rules of `classify::reqwest`. Needs the feature
/// `reqwest-0-12`.
///
/// ```
/// let error = reqwest_0_12::Client::new().get("not a URL").build().unwrap_err();
/// assert_eq!(retry_runtime::classify::reqwest_0_12(&error), retry_runtime::ErrorClass::Permanent);
/// ```
#[cfg(feature = "reqwest-0-12")]
#[must_use]
pub fn reqwest_0_12(error: &reqwest_0_12::Error) -> ErrorClass {
    match error.status() {
        Some(status) => http(status.as_u16(), None),
        None if error.is_timeout() => ErrorClass::Transient,
        None if error.is_request() => transport::class_of_sending(links(Some(error))),
        None => transport::class_of_reading(links(Some(error))),
    }
}

/// Applies `classify` to the error inside a `Box<dyn Error>` or an `anyhow::Error`.
///
/// The outermost link of the source chain that is a mark or a `T` decides. With neither, the
/// outermost [`Classify`](trait@crate::Classify) type does, or else the error is transient.
///
/// This is for one function's own rule. To give a type one class everywhere,
/// [register](crate::register_classify) it: that also checks that `T` is the type that you mean, and
/// not another version of it.
///
/// ```
/// use anyhow::Context;
/// use retry_runtime::{classify, fixed_delay_retry};
///
/// #[fixed_delay_retry(4, "00:00:10", classify = classify::inside(classify::io))]
/// fn load(path: &str) -> anyhow::Result<String> {
///     std::fs::read_to_string(path).context("reading the settings")
/// }
///
/// assert!(load("no such file").is_err());
/// ```
pub fn inside<T, E>(classify: impl Fn(&T) -> ErrorClass) -> impl Fn(&E) -> ErrorClass
where
    T: Error + 'static,
    E: ErrorPointer,
{
    move |error| {
        let first = Some(error.pointee());
        links(first)
            .find_map(|link| class_of_mark(link).or_else(|| link.downcast_ref().map(&classify)))
            .or_else(|| typed_class(first))
            .unwrap_or(ErrorClass::Transient)
    }
}

/// The class inside a `Box<dyn Error>` or an `anyhow::Error`: that of the outermost
/// [mark](crate::ClassifyExt), or else of the outermost [`Classify`](trait@crate::Classify) type.
/// With neither, the error is transient.
///
/// An attribute finds these by itself. This lets a `Classify` type of yours pass them on.
///
/// ```
/// use retry_runtime::{Classify, ClassifyExt, ErrorClass, classify};
///
/// #[derive(Classify)]
/// struct AppError(#[classify(with = classify::marked)] anyhow::Error);
///
/// let error = AppError("x".parse::<u8>().permanent().unwrap_err().into());
/// assert_eq!(error.classify(), ErrorClass::Permanent);
/// ```
#[must_use]
pub fn marked<E: ErrorPointer>(error: &E) -> ErrorClass {
    chain_class(Some(error.pointee())).unwrap_or(ErrorClass::Transient)
}
