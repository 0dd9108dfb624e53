//! A profile for tower.

mod readiness;
pub(crate) mod service;

use super::layer::Classifier;
use crate::call::failure::Describer;
use crate::call::retries::Shared;
use crate::class::chain::{Link, chain_class};
use crate::class::mark::{Concrete, ErrorPointer, Pointed};
use crate::report::text::Text;
use crate::{ErrorClass, LogLevel, RetryEvent, RetryProfile};
use std::error::Error;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

type Hook<Request, E> = Option<Arc<dyn Fn(&mut Request, &RetryEvent<'_, E>) + Send + Sync>>;

/// A tower layer that puts every request under a [`RetryProfile`]. Needs the feature `tower`.
///
/// An error has the class that its chain carries, as under the attributes. It is any
/// `std::error::Error`, a boxed one or an `anyhow::Error`, and converts from [`TimedOut`](crate::TimedOut) and
/// [`CircuitOpen`](crate::CircuitOpen). The service is `Clone`.
///
/// A wait for the service to be ready counts toward the deadline, and not toward the timeout. The deadline or
/// an open breaker ends it: `poll_ready` is then ready, and the request fails without being sent.
///
/// ```
/// use retry_runtime::{RetryLayer, RetryPolicy, RetryProfile, classify};
/// use std::time::Duration;
/// use tower::{ServiceBuilder, ServiceExt, service_fn};
///
/// static FILES: RetryProfile = RetryProfile::new("files", RetryPolicy::fixed_delay(4, Duration::from_secs(1)));
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let service = ServiceBuilder::new()
///     .layer(RetryLayer::new(&FILES).with_error_classifier(classify::io))
///     .service(service_fn(async |path: String| std::fs::read(path)));
/// assert!(service.oneshot("no such file".to_owned()).await.is_err());
/// # }
/// ```
#[must_use]
pub struct RetryLayer<Request, Response, E> {
    profile: Shared<RetryProfile>,
    level: LogLevel,
    clone_request: fn(&Request) -> Option<Request>,
    link: fn(&E) -> Link<'_>,
    describer: Describer<E>,
    error_class: Classifier<E, ErrorClass>,
    response_class: Classifier<Response, Option<ErrorClass>>,
    retry_if: Classifier<Request, bool>,
    on_retry: Hook<Request, E>,
}

impl<Request, Response, E> RetryLayer<Request, Response, E> {
    /// A layer for requests that are `Clone`. `profile` is a `&'static RetryProfile`, or is in an `Arc`.
    pub fn new<Kind>(profile: impl Deref<Target = RetryProfile> + Send + Sync + 'static) -> Self
    where
        Request: Clone,
        E: AnyError<Kind>,
    {
        Self::cloning(profile, |request| Some(request.clone()))
    }

    /// A layer for other requests, as in `RetryLayer::cloning(&PROFILE, reqwest::Request::try_clone)`.
    /// A request that cannot be cloned is sent once, under the profile's limits.
    pub fn cloning<Kind>(
        profile: impl Deref<Target = RetryProfile> + Send + Sync + 'static,
        clone_request: fn(&Request) -> Option<Request>,
    ) -> Self
    where
        E: AnyError<Kind>,
    {
        Self {
            profile: Arc::new(profile),
            level: LogLevel::Error,
            clone_request,
            link: E::link,
            describer: E::text,
            error_class: None,
            response_class: None,
            retry_if: None,
            on_retry: None,
        }
    }

    /// Replaces the error's own class, as the option `classify` does.
    pub fn with_error_classifier(
        self,
        classify: impl Fn(&E) -> ErrorClass + Send + Sync + 'static,
    ) -> Self {
        Self { error_class: Some(Arc::new(classify)), ..self }
    }

    /// Makes a failure of each response that `classify` gives a class, such as a 503. The caller
    /// still gets the last one as `Ok`.
    pub fn with_response_classifier(
        self,
        classify: impl Fn(&Response) -> Option<ErrorClass> + Send + Sync + 'static,
    ) -> Self {
        Self { response_class: Some(Arc::new(classify)), ..self }
    }

    /// Sends a request again only if `is_repeatable` says so, as it would not of a payment.
    pub fn with_retry_if(
        self,
        is_repeatable: impl Fn(&Request) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { retry_if: Some(Arc::new(is_repeatable)), ..self }
    }

    /// Runs `hook` before each wait, with the request that is to be sent next. It may change it.
    pub fn with_on_retry(
        self,
        hook: impl Fn(&mut Request, &RetryEvent<'_, E>) + Send + Sync + 'static,
    ) -> Self {
        Self { on_retry: Some(Arc::new(hook)), ..self }
    }

    /// Sets the highest level of its events. Metrics are not affected.
    pub fn with_level(self, level: LogLevel) -> Self {
        Self { level, ..self }
    }

    fn class(&self, error: &E) -> ErrorClass {
        match &self.error_class {
            Some(classify) => classify(error),
            None => chain_class(Some((self.link)(error))).unwrap_or(ErrorClass::Transient),
        }
    }
}

impl<Request, Response, E> Clone for RetryLayer<Request, Response, E> {
    fn clone(&self) -> Self {
        Self {
            profile: Arc::clone(&self.profile),
            error_class: self.error_class.clone(),
            response_class: self.response_class.clone(),
            retry_if: self.retry_if.clone(),
            on_retry: self.on_retry.clone(),
            ..*self
        }
    }
}

impl<Request, Response, E> fmt::Debug for RetryLayer<Request, Response, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryLayer").field("profile", &self.profile.name()).finish_non_exhaustive()
    }
}

/// An error or a pointer to one. `Kind` is inferred, and keeps the two impls apart.
#[diagnostic::on_unimplemented(
    message = "the service's error must be a `std::error::Error`, a boxed one or an `anyhow::Error`, not `{Self}`",
    label = "put a `map_err` layer between the retry layer and the service"
)]
pub trait AnyError<Kind> {
    fn link(&self) -> Link<'_>;

    fn text(&self) -> Text<'_> {
        Text::Display(self.link(), self.link().source())
    }
}

impl<E: Error + 'static> AnyError<Concrete> for E {
    fn link(&self) -> Link<'_> {
        self
    }
}

// `DerefMut` leaves out `Arc<dyn Error>`, which is an `Error` itself.
impl<E: ErrorPointer + DerefMut> AnyError<Pointed> for E {
    fn link(&self) -> Link<'_> {
        self.pointee()
    }
}
