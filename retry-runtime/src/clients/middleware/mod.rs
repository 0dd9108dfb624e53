//! A profile for reqwest-middleware.

mod redirect;

use super::http::error::{should_retry, unless_still_running};
use super::layer::{Classifier, Sending};
use crate::call::retries::Shared;
use crate::class::chain::chain_class;
use crate::report::text::Text;
use crate::{ErrorClass, LogLevel, RetryProfile, TimedOut, classify};
use hyper::http::Extensions;
use redirect::Watch;
use reqwest::{Request, Response, Url};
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
/// A `POST`, a `PATCH` or another method that is not idempotent is sent again if it has an
/// `Idempotency-Key`. Without one it is sent again only after a throttle with a 4xx status, such as a 429,
/// or after `x-should-retry: true`. That does not hold after a redirect to another URL, or one that turns
/// the request into a `GET`. A request whose body is a stream is sent once.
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
    response_class: Classifier<Response, Option<ErrorClass>>,
    error_class: Classifier<Error, ErrorClass>,
}

impl RetryMiddleware {
    /// `profile` is a `&'static RetryProfile`, or is in an `Arc`.
    pub fn new(profile: impl Deref<Target = RetryProfile> + Send + Sync + 'static) -> Self {
        Self {
            profile: Arc::new(profile),
            is_per_host: false,
            has_no_redirects: false,
            response_class: None,
            error_class: None,
        }
    }

    /// Replaces [`classify::response`], and the retry of a 409 under an `Idempotency-Key`. A response for which `classify` gives `None` is a success.
    pub fn with_response_classifier(
        self,
        classify: impl Fn(&Response) -> Option<ErrorClass> + Send + Sync + 'static,
    ) -> Self {
        Self { response_class: Some(Arc::new(classify)), ..self }
    }

    /// Replaces the class of each error: reqwest's, another middleware's, and a timeout.
    pub fn with_error_classifier(
        self,
        classify: impl Fn(&Error) -> ErrorClass + Send + Sync + 'static,
    ) -> Self {
        Self { error_class: Some(Arc::new(classify)), ..self }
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
        let mut url = request.url().clone();
        // A response's URL has none.
        url.set_fragment(None);
        let has_key = request.headers().contains_key("idempotency-key");
        let is_repeatable = request.method().is_idempotent() || has_key;
        // On wasm the browser follows redirects, and has a copy of the body.
        let needs_watch =
            !is_repeatable && !self.has_no_redirects && cfg!(not(target_arch = "wasm32"));

        let mut sending = Sending::start(
            self.profile_for(&url),
            "reqwest_middleware",
            LogLevel::Error,
            Error::middleware,
            Error::middleware,
        );
        let (mut spare, mut repeats_key) = (Some(request), false);
        while let Some(mut request) = spare.take() {
            spare = request.try_clone();
            let mut watch = if needs_watch && spare.is_some() {
                Watch::of(&mut request)
            } else {
                Watch::default()
            };
            let body = watch.during(async { next.clone().run(request, extensions).await });
            sending.prepare();
            let result = sending.attempt(body, is_repeatable && spare.is_some(), false).await;
            let may_repeat = |had_no_effect| spare.is_some() && (is_repeatable || had_no_effect);
            let wait = match &result {
                Ok(response) => {
                    let (status, headers) = (response.status(), response.headers());
                    let class = match &self.response_class {
                        Some(classify) => classify(response),
                        None => classify::response(status, headers).map(|class| {
                            unless_still_running(class, status, headers, || repeats_key)
                        }),
                    };
                    let is_own =
                        self.has_no_redirects || *response.url() == url && !watch.may_be_redirected;
                    let text =
                        status.canonical_reason().map_or(Text::CLASSIFIED_VALUE, Text::Plain);
                    let is_refused =
                        is_own && class.is_some_and(|class| is_refusal(response, class));
                    sending.answered(class, may_repeat(is_refused), text)
                }
                // Another middleware's error is retried only if it has a class.
                Err(error) => {
                    let class = self.class_of(error);
                    let text = Text::Display(error, std::error::Error::source(error));
                    sending.failed(
                        class,
                        class.is_some() && may_repeat(self.has_no_redirects && is_connect(error)),
                        text,
                    )
                }
            };
            let Some(wait) = wait else { return result };
            sending.wait(wait, result).await;
            repeats_key = has_key;
        }
        unreachable!("a request without a spare is not retried")
    }

    fn profile_for(&self, url: &Url) -> Shared<RetryProfile> {
        if !self.is_per_host {
            return Arc::clone(&self.profile);
        }
        let (host, port) =
            (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0));
        Arc::new(self.profile.for_key(format!("{host}:{port}")))
    }

    fn class_of(&self, error: &Error) -> Option<ErrorClass> {
        match (&self.error_class, error) {
            (Some(classify), _) => Some(classify(error)),
            (None, Error::Reqwest(error)) => Some(classify::reqwest(error)),
            (None, Error::Middleware(error)) if error.is::<TimedOut>() => {
                Some(ErrorClass::Transient)
            }
            (None, Error::Middleware(error)) => chain_class(Some(&**error)),
        }
    }
}

/// Whether the server says that it has done nothing with the request, or that it wants it again.
fn is_refusal(response: &Response, class: ErrorClass) -> bool {
    let is_throttle = matches!(class, ErrorClass::Throttled | ErrorClass::RetryAfter(_));
    is_throttle && response.status().is_client_error()
        || should_retry(response.headers()) == Some(true)
}

#[cfg(not(target_arch = "wasm32"))]
fn is_connect(error: &Error) -> bool {
    error.is_connect()
}

#[cfg(target_arch = "wasm32")]
fn is_connect(_: &Error) -> bool {
    false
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
