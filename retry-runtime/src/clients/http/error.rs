//! An error for HTTP calls that knows its class.

use super::advice;
use super::headers::Headers;
use crate::class::carrier::Carrier;
use crate::class::{Classify, ErrorClass};
use crate::classify;
use crate::guard::breaker::state::CircuitOpen;
use crate::scope::outer;
use crate::time::limits::TimedOut;
use hyper::{HeaderMap, StatusCode};
use std::error::Error;
use std::fmt;

/// A failed HTTP call, with its [class](ErrorClass). Needs the feature `reqwest-0-13` or
/// `reqwest-0-12`.
///
/// It converts from the errors of reqwest and reqwest-middleware, [`TimedOut`] and [`CircuitOpen`], and
/// [`check_status`](crate::ResponseExt::check_status) makes one that keeps the server's
/// `Retry-After`. Its message and its sources are those of the error that it was made from. One
/// more source, such as `HTTP 401`, keeps the class in sight under `#[error(transparent)]`.
///
/// ```
/// # #[cfg(not(feature = "reqwest-0-13"))] use reqwest_0_12 as reqwest;
/// use retry_runtime::{HttpError, ResponseExt, exponential_backoff_retry};
///
/// #[exponential_backoff_retry(5, "4s", "15m", timeout = "30s")]
/// async fn fetch(client: &reqwest::Client, url: &str) -> Result<String, HttpError> {
///     Ok(client.get(url).send().await?.check_status()?.text().await?)
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// let error = fetch(&reqwest::Client::new(), "not a URL").await.unwrap_err();
/// assert_eq!(retry_runtime::Classify::classify(&error), retry_runtime::ErrorClass::Permanent);
/// # }
/// ```
// Boxed, so that a `Result` with this error stays small.
pub struct HttpError(Box<Inner>);

struct Inner {
    carrier: Carrier,
    headers: Option<HeaderMap>,
    body: Option<String>,
}

impl HttpError {
    pub(super) fn new(
        class: ErrorClass,
        status: Option<StatusCode>,
        error: impl Error + Send + Sync + 'static,
    ) -> Self {
        let carrier = Carrier { class, status: status.map(u16::from), error: Box::new(error) };
        Self(Box::new(Inner { carrier, headers: None, body: None }))
    }

    /// The error for a response with a 4xx or 5xx status.
    pub(super) fn from_response(
        error: impl Error + Send + Sync + 'static,
        status: StatusCode,
        headers: HeaderMap,
    ) -> Self {
        let class = classify::response(status, &headers).unwrap_or(ErrorClass::Permanent);
        let class = unless_still_running(class, status, &headers, outer::repeats_key);
        let mut this = Self::new(class, Some(status), error);
        this.0.headers = Some(headers);
        this
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub(super) fn with_body(mut self, body: &[u8]) -> Self {
        self.0.body = Some(String::from_utf8_lossy(body).into_owned());
        self
    }

    /// The error that this was made from, if it is a `T`.
    pub(super) fn made_from<T: Error + 'static>(&self) -> Option<&T> {
        self.origin().downcast_ref()
    }

    /// `source` may leave that error out, because this one has its text.
    pub(crate) fn origin(&self) -> &(dyn Error + 'static) {
        &*self.0.carrier.error
    }

    /// The response's status, if that is what failed.
    #[must_use]
    pub fn status(&self) -> Option<StatusCode> {
        StatusCode::from_u16(self.0.carrier.status?).ok()
    }

    /// The response's headers, if [`ResponseExt`](crate::ResponseExt) made this error.
    #[must_use]
    pub fn headers(&self) -> Option<&HeaderMap> {
        self.0.headers.as_ref()
    }

    /// The start of the response's body, if
    /// [`check_status_with_body`](crate::ResponseExt::check_status_with_body) made this error.
    /// Bytes that are not UTF-8 are replaced.
    #[must_use]
    pub fn body(&self) -> Option<&str> {
        self.0.body.as_deref()
    }

    /// Whether the attempt's `timeout` or one of the client's own ran out.
    #[must_use]
    pub fn is_timeout(&self) -> bool {
        #[cfg(feature = "reqwest-0-13")]
        if let Some(error) = self.reqwest() {
            return error.is_timeout();
        }
        #[cfg(feature = "reqwest-0-12")]
        if let Some(error) = self.reqwest_0_12() {
            return error.is_timeout();
        }
        self.0.carrier.error.is::<TimedOut>()
    }

    /// Whether a circuit breaker refused the last attempt. Earlier ones may have been sent.
    #[must_use]
    pub fn is_circuit_open(&self) -> bool {
        self.0.carrier.error.is::<CircuitOpen>()
    }

    /// The error from reqwest 0.13, if this was made from one. Needs the feature `reqwest-0-13`.
    #[cfg(feature = "reqwest-0-13")]
    #[must_use]
    pub fn reqwest(&self) -> Option<&reqwest::Error> {
        self.made_from()
    }

    /// The error from reqwest 0.12, if this was made from one. Needs the feature `reqwest-0-12`.
    #[cfg(feature = "reqwest-0-12")]
    #[must_use]
    pub fn reqwest_0_12(&self) -> Option<&reqwest_0_12::Error> {
        self.made_from()
    }
}

/// A server answers 409 to an `Idempotency-Key` while an earlier request with that key still runs. A
/// later retry gets that request's result.
pub(crate) fn unless_still_running(
    class: ErrorClass,
    status: StatusCode,
    headers: &HeaderMap,
    repeats_key: impl FnOnce() -> bool,
) -> ErrorClass {
    let is_running = (class, status) == (ErrorClass::Permanent, StatusCode::CONFLICT)
        && should_retry(headers).is_none()
        && repeats_key();
    if is_running { ErrorClass::Transient } else { class }
}

pub(crate) fn should_retry(headers: &HeaderMap) -> Option<bool> {
    advice::should_retry(&Headers::new(&Vec::from_iter(headers)))
}

impl Classify for HttpError {
    fn classify(&self) -> ErrorClass {
        self.0.carrier.class
    }
}

crate::register_classify!(HttpError);

#[cfg(feature = "reqwest-0-13")]
impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        Self::new(classify::reqwest(&error), error.status(), error)
    }
}

#[cfg(feature = "reqwest-0-12")]
impl From<reqwest_0_12::Error> for HttpError {
    fn from(error: reqwest_0_12::Error) -> Self {
        Self::new(classify::reqwest_0_12(&error), error.status(), error)
    }
}

#[cfg(feature = "reqwest-middleware")]
impl From<reqwest_middleware::Error> for HttpError {
    fn from(error: reqwest_middleware::Error) -> Self {
        use reqwest_middleware::Error::{Middleware, Reqwest};
        let error = match error {
            Reqwest(error) => return error.into(),
            Middleware(error) => error,
        };
        let known = (error.downcast::<Self>())
            .or_else(|error| error.downcast::<TimedOut>().map(Self::from))
            .or_else(|error| error.downcast::<CircuitOpen>().map(Self::from))
            .or_else(|error| error.downcast::<reqwest::Error>().map(Self::from));
        known.unwrap_or_else(|error| Self::new(classify::marked(&error), None, Middleware(error)))
    }
}

impl From<TimedOut> for HttpError {
    fn from(error: TimedOut) -> Self {
        Self::new(ErrorClass::Transient, None, error)
    }
}

impl From<CircuitOpen> for HttpError {
    fn from(error: CircuitOpen) -> Self {
        Self::new(ErrorClass::Transient, None, error)
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0.carrier.error, f)
    }
}

// The headers and the body are left out: they may hold cookies and personal data.
impl fmt::Debug for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpError")
            .field("class", &self.0.carrier.class)
            .field("error", &self.0.carrier.error)
            .finish_non_exhaustive()
    }
}

impl Error for HttpError {
    // The inner error is skipped, because it has this error's message and the chain would show that
    // twice. A transient error without a status needs no carrier, for that class is the default.
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.0.carrier {
            Carrier { class: ErrorClass::Transient, status: None, error } => error.source(),
            carrier => Some(carrier),
        }
    }
}
