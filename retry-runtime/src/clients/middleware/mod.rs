//! A profile for reqwest-middleware.

use super::layer::Sending;
use crate::call::retries::Shared;
use crate::class::chain::chain_class;
use crate::report::text::Text;
use crate::{ErrorClass, LogLevel, RetryProfile, TimedOut, classify};
use hyper::http::Extensions;
use reqwest::{Request, Response, StatusCode, Url};
use reqwest_middleware::{Error, Middleware, Next};
use std::fmt;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;

/// Puts every request of a reqwest-middleware client under a [`RetryProfile`]. Needs the feature
/// `reqwest-middleware`.
///
/// A response is classified by [`classify::response`], and the caller gets the last one as `Ok`. A
/// timeout or an open breaker is an `Error::Middleware` that holds [`TimedOut`] or
/// [`CircuitOpen`](crate::CircuitOpen).
/// An attempt ends with the response's headers, so the profile's limits do not cover its body.
///
/// A `POST`, a `PATCH` or another method that is not idempotent is sent again only after a 429 from
/// its own URL, or if it has an `Idempotency-Key`. A request whose body is a stream is sent once.
///
/// ```
/// use retry_runtime::{CircuitBreaker, CircuitOpen, RetryMiddleware, RetryPolicy, RetryProfile};
/// use std::time::Duration;
///
/// static WEB: RetryProfile = RetryProfile::new("web", RetryPolicy::fixed_delay(4, Duration::from_secs(1)))
///     .with_breaker(CircuitBreaker::new());
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new())
///     .with(RetryMiddleware::new(&WEB).per_host())
///     .build();
///
/// WEB.for_key("localhost:80").breaker().unwrap().hold_open();
/// let error = client.get("http://localhost/").send().await.unwrap_err();
/// assert!(matches!(error, reqwest_middleware::Error::Middleware(error) if error.is::<CircuitOpen>()));
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct RetryMiddleware {
    profile: Shared<RetryProfile>,
    is_per_host: bool,
    has_no_redirects: bool,
}

impl RetryMiddleware {
    /// `profile` is a `&'static RetryProfile`, or is in an `Arc`.
    pub fn new(profile: impl Deref<Target = RetryProfile> + Send + Sync + 'static) -> Self {
        Self { profile: Arc::new(profile), is_per_host: false, has_no_redirects: false }
    }

    /// Gives each host a budget, a breaker and a limiter of its own. The [key](RetryProfile::for_key)
    /// is the text `host:port`.
    pub fn per_host(self) -> Self {
        Self { is_per_host: true, ..self }
    }

    /// Declares that the client follows no redirects, so that any request may be sent again after an
    /// error in connecting. Otherwise that error may come from the target of a 303, when the request
    /// has had its effect.
    pub fn redirects_are_off(self) -> Self {
        Self { has_no_redirects: true, ..self }
    }

    async fn send(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response, Error> {
        let url = request.url().clone();
        let host = || {
            format!(
                "{}:{}",
                url.host_str().unwrap_or_default(),
                url.port_or_known_default().unwrap_or(0)
            )
        };
        let profile = if self.is_per_host {
            Arc::new(self.profile.for_key(host()))
        } else {
            Arc::clone(&self.profile)
        };
        let is_repeatable =
            request.method().is_idempotent() || request.headers().contains_key("idempotency-key");

        let mut sending = Sending::start(profile, "reqwest_middleware", LogLevel::Error);
        let mut spare = Some(request);
        while let Some(request) = spare.take() {
            spare = request.try_clone();
            let body = async { next.clone().run(request, extensions).await };
            let result = sending
                .attempt(
                    body,
                    is_repeatable && spare.is_some(),
                    Error::middleware,
                    Error::middleware,
                )
                .await;
            let may_repeat =
                spare.is_some() && (is_repeatable || self.had_no_effect(&result, &url));
            let wait = match &result {
                Ok(response) => {
                    let (status, headers) = (response.status(), response.headers());
                    let text =
                        status.canonical_reason().map_or(Text::CLASSIFIED_VALUE, Text::Plain);
                    sending.answered(classify::response(status, headers), may_repeat, text)
                }
                // Another middleware's error is retried only if it has a class.
                Err(error) => {
                    let (class, text) =
                        (class(error), Text::Display(error, std::error::Error::source(error)));
                    sending.failed(class, may_repeat && class.is_some(), text)
                }
            };
            let Some(wait) = wait else { return result };
            sending.wait(wait, result).await;
        }
        unreachable!("a request without a spare is not retried")
    }

    /// Whether the server is known to have done nothing with the request to `url`.
    fn had_no_effect(&self, result: &Result<Response, Error>, url: &Url) -> bool {
        match result {
            Ok(response) => {
                let is_own = self.has_no_redirects || response.url() == url;
                is_own && response.status() == StatusCode::TOO_MANY_REQUESTS
            }
            #[cfg(not(target_arch = "wasm32"))]
            Err(error) => self.has_no_redirects && error.is_connect(),
            #[cfg(target_arch = "wasm32")]
            Err(_) => false,
        }
    }
}

fn class(error: &Error) -> Option<ErrorClass> {
    match error {
        Error::Reqwest(error) => Some(classify::reqwest(error)),
        Error::Middleware(error) if error.is::<TimedOut>() => Some(ErrorClass::Transient),
        Error::Middleware(error) => chain_class(Some(&**error)),
    }
}

#[cfg(not(target_arch = "wasm32"))]
type Handled<'a> = Pin<Box<dyn Future<Output = Result<Response, Error>> + Send + 'a>>;
#[cfg(target_arch = "wasm32")]
type Handled<'a> = Pin<Box<dyn Future<Output = Result<Response, Error>> + 'a>>;

// This is the signature that `#[async_trait]` gives the method.
impl Middleware for RetryMiddleware {
    fn handle<'this, 'extensions, 'next, 'future>(
        &'this self,
        request: Request,
        extensions: &'extensions mut Extensions,
        next: Next<'next>,
    ) -> Handled<'future>
    where
        'this: 'future,
        'extensions: 'future,
        'next: 'future,
    {
        Box::pin(self.send(request, extensions, next))
    }
}

impl fmt::Debug for RetryMiddleware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryMiddleware")
            .field("profile", &self.profile.name())
            .finish_non_exhaustive()
    }
}
