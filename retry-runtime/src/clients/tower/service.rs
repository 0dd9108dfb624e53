//! A request's way through a `RetryLayer`.

use super::RetryLayer;
use super::readiness::Readiness;
use crate::call::trial::Trial;
use crate::clients::layer::Sending;
use crate::report::text::Text;
use crate::{CircuitOpen, CircuitState, Limiter, TimedOut};
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tower::{Layer, Service};

impl<S, Request, Response, E> Layer<S> for RetryLayer<Request, Response, E> {
    type Service = RetryService<S, Request, Response, E>;

    fn layer(&self, inner: S) -> Self::Service {
        RetryService { inner, layer: Arc::new(self.clone()), readiness: Readiness::default() }
    }
}

/// A service under a [`RetryLayer`]. Needs the feature `tower`.
pub struct RetryService<S, Request, Response, E> {
    inner: S,
    layer: Arc<RetryLayer<Request, Response, E>>,
    readiness: Readiness,
}

/// On wasm a client's futures are not `Send`.
macro_rules! service {
    ($($send:ident)?) => {
        impl<S, Request, Response, E> Service<Request> for RetryService<S, Request, Response, E>
        where
            S: Service<Request, Response = Response, Error = E> + Clone + 'static $(+ $send, S::Future: $send)?,
            Request: 'static $(+ $send)?,
            Response: 'static $(+ $send)?,
            E: From<TimedOut> + From<CircuitOpen> + 'static $(+ $send)?,
        {
            type Response = Response;
            type Error = E;
            type Future = Pin<Box<dyn Future<Output = Result<Response, E>> $(+ $send)?>>;

            fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), E>> {
                self.readiness.poll(self.inner.poll_ready(context), &self.layer.profile, context)
            }

            fn call(&mut self, request: Request) -> Self::Future {
                // The future may be polled only much later. Until then it must not sit on the service's
                // readiness, so that is either used now or given up.
                let (is_ready, waited) = self.readiness.take();
                let spare = self.layer.spare(&request);
                let next = if is_ready && self.layer.is_clear(waited) {
                    Next::Sent(self.inner.call(request))
                } else {
                    self.inner = self.inner.clone();
                    Next::Unsent(request)
                };
                Box::pin(Arc::clone(&self.layer).send(self.inner.clone(), next, spare, waited))
            }
        }
    };
}

#[cfg(not(target_arch = "wasm32"))]
service!(Send);
#[cfg(target_arch = "wasm32")]
service!();

/// The next attempt's request.
enum Next<Request, F> {
    Unsent(Request),
    /// The service has it already, and this is the future of its answer.
    Sent(F),
}

impl<Request, Response, E> RetryLayer<Request, Response, E> {
    /// Whether the guards would let a request that has `waited` so long go at once. A test's fault may
    /// have to take its place.
    fn is_clear(&self, waited: Duration) -> bool {
        self.profile.limiter().is_none_or(Limiter::is_idle)
            && self.profile.breaker().is_none_or(|it| it.state() == CircuitState::Closed)
            && (waited.is_zero() || waited < self.profile.settings().deadline)
            && !Trial::is_wanted()
    }

    /// A copy of the request, if it may be sent again.
    fn spare(&self, request: &Request) -> Option<Request> {
        let is_repeatable = self.retry_if.as_ref().is_none_or(|allows| allows(request));
        is_repeatable.then(|| (self.clone_request)(request)).flatten()
    }

    /// `service` is not ready. A ready service may hold a permit, which must not be kept through a wait, so a
    /// fresh clone takes its place after each attempt.
    async fn send<S>(
        self: Arc<Self>,
        mut service: S,
        mut next: Next<Request, S::Future>,
        mut spare: Option<Request>,
        waited: Duration,
    ) -> Result<Response, E>
    where
        S: Service<Request, Response = Response, Error = E> + Clone,
        E: From<TimedOut> + From<CircuitOpen> + 'static,
    {
        let mut sending =
            Sending::start(Arc::clone(&self.profile), "tower", self.level, E::from, E::from);
        sending.has_waited(waited);
        loop {
            sending.prepare();
            let result = match next {
                Next::Sent(answer) => sending.attempt(answer, spare.is_some(), true).await,
                Next::Unsent(request) => {
                    let ready =
                        sending.until_ready(poll_fn(|context| service.poll_ready(context))).await;
                    let body = async {
                        ready.expect("an attempt that is refused does not run")?;
                        service.call(request).await
                    };
                    sending.attempt(body, spare.is_some(), false).await
                }
            };
            let wait = match &result {
                Ok(response) => {
                    let class =
                        self.response_class.as_ref().and_then(|classify| classify(response));
                    sending.answered(class, spare.is_some(), Text::CLASSIFIED_VALUE)
                }
                Err(error) => sending.failed(
                    Some(self.class(error)),
                    spare.is_some(),
                    (self.describer)(error),
                ),
            };
            let (Some(wait), Some(mut request)) = (wait, spare) else { return result };
            service = service.clone();
            if let Some(hook) = &self.on_retry {
                hook(&mut request, &sending.event(&wait, &result));
            }
            sending.wait(wait, result).await;
            spare = self.spare(&request);
            next = Next::Unsent(request);
        }
    }
}

impl<S: Clone, Request, Response, E> Clone for RetryService<S, Request, Response, E> {
    fn clone(&self) -> Self {
        Self {
            inner: self.inner.clone(),
            layer: Arc::clone(&self.layer),
            readiness: Readiness::default(),
        }
    }
}

impl<S: fmt::Debug, Request, Response, E> fmt::Debug for RetryService<S, Request, Response, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryService")
            .field("inner", &self.inner)
            .field("layer", &self.layer)
            .finish_non_exhaustive()
    }
}
