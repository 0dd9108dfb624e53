//! [`Retries`] as a policy for tower's retry layer.

use crate::class::ErrorClass;
use crate::class::chain::{Link, chain_class};
use crate::class::mark::{Concrete, ErrorPointer, Pointed};
use crate::retries::Retries;
use crate::wait::between::Waiting;
use std::error::Error;
use std::fmt;
use std::sync::Arc;

type Classifier<T, Class> = Option<Arc<dyn Fn(&T) -> Class + Send + Sync>>;

/// A `tower::retry::Policy` that follows a [`Retries`]: its policy, budget, name and level. Needs
/// the feature `tower`.
///
/// An error has the class that its chain carries, as under the attributes, so a server's hint is
/// honoured. The error is any `std::error::Error`, a boxed one or an `anyhow::Error`.
///
/// ```
/// use retry_runtime::{Retries, RetryPolicy, TowerPolicy, classify};
/// use std::time::Duration;
/// use tower::{ServiceBuilder, service_fn};
///
/// let retries = Retries::new(RetryPolicy::fixed_delay(4, Duration::from_secs(1)));
/// let service = ServiceBuilder::new()
///     .retry(TowerPolicy::new(retries).with_error_classifier(classify::io))
///     .service(service_fn(async |path: String| std::fs::read(path)));
/// # fn check(_: impl tower::Service<String>) {}
/// # check(service);
/// ```
///
/// tower gives a policy no way to refuse an attempt. So a [breaker](Retries::with_breaker) hears of
/// every outcome and lets no wait begin while it is open. But first attempts still run, and so does
/// a retry whose wait had begun.
#[must_use]
pub struct TowerPolicy<Request, Response, E> {
    retries: Retries,
    clone_request: fn(&Request) -> Option<Request>,
    link: fn(&E) -> Link<'_>,
    error_class: Classifier<E, ErrorClass>,
    response_class: Classifier<Response, Option<ErrorClass>>,
}

impl<Request, Response, E> TowerPolicy<Request, Response, E> {
    /// A policy for requests that are `Clone`. Each request counts its own retries.
    pub fn new<Kind>(retries: Retries) -> Self
    where
        Request: Clone,
        E: AnyError<Kind>,
    {
        Self::cloning(retries, |request| Some(request.clone()))
    }

    /// A policy for other requests, as in `TowerPolicy::cloning(retries, reqwest::Request::try_clone)`.
    /// A request that cannot be cloned is sent once, and tower does not show the policy its outcome.
    pub fn cloning<Kind>(retries: Retries, clone_request: fn(&Request) -> Option<Request>) -> Self
    where
        E: AnyError<Kind>,
    {
        Self { retries, clone_request, link: E::link, error_class: None, response_class: None }
    }

    /// Replaces the error's own class, as the option `classify` does.
    pub fn with_error_classifier(
        mut self,
        classify: impl Fn(&E) -> ErrorClass + Send + Sync + 'static,
    ) -> Self {
        self.error_class = Some(Arc::new(classify));
        self
    }

    /// Makes a failure of each response that `classify` gives a class, such as a 503. The caller
    /// still gets the last one as `Ok`.
    pub fn with_response_classifier(
        mut self,
        classify: impl Fn(&Response) -> Option<ErrorClass> + Send + Sync + 'static,
    ) -> Self {
        self.response_class = Some(Arc::new(classify));
        self
    }
}

impl<Request, Response, E> ::tower::retry::Policy<Request, Response, E>
    for TowerPolicy<Request, Response, E>
{
    type Future = Waiting;

    fn retry(&mut self, _: &mut Request, result: &mut Result<Response, E>) -> Option<Waiting> {
        let decision = match result {
            Ok(response) => {
                let Some(class) = self.response_class.as_ref().and_then(|of| of(response)) else {
                    self.retries.succeeded();
                    return None;
                };
                self.retries.failed(class, format_args!("the response is {class:?}"))
            }
            Err(error) => {
                let link = (self.link)(error);
                let class = match &self.error_class {
                    Some(classify) => classify(error),
                    None => chain_class(Some(link)).unwrap_or(ErrorClass::Transient),
                };
                self.retries.failed_as(class, link)
            }
        };
        decision.ok().map(IntoFuture::into_future)
    }

    fn clone_request(&mut self, request: &Request) -> Option<Request> {
        (self.clone_request)(request)
    }
}

impl<Request, Response, E> Clone for TowerPolicy<Request, Response, E> {
    fn clone(&self) -> Self {
        Self {
            retries: self.retries.clone(),
            error_class: self.error_class.clone(),
            response_class: self.response_class.clone(),
            ..*self
        }
    }
}

impl<Request, Response, E> fmt::Debug for TowerPolicy<Request, Response, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TowerPolicy").field("retries", &self.retries).finish_non_exhaustive()
    }
}

/// An error or a pointer to one. `Kind` is inferred, and keeps the two impls apart.
#[diagnostic::on_unimplemented(
    message = "the service's error must be a `std::error::Error`, a boxed one or an `anyhow::Error`, not `{Self}`",
    label = "put a `map_err` layer between the retry layer and the service"
)]
pub trait AnyError<Kind> {
    fn link(&self) -> Link<'_>;
}

impl<E: Error + 'static> AnyError<Concrete> for E {
    fn link(&self) -> Link<'_> {
        self
    }
}

// `DerefMut` leaves out `Arc<dyn Error>`, which is an `Error` itself.
impl<E: ErrorPointer + std::ops::DerefMut> AnyError<Pointed> for E {
    fn link(&self) -> Link<'_> {
        self.pointee()
    }
}
