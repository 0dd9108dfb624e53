//! The one way to run a function: call its handler within a time limit, catch its panic, deliver
//! its failure, and stop at shutdown. The invoker and the triggers share this. They differ in where
//! their events come from, and in who makes the retries.

use crate::destination::AnyDestination;
use crate::error::check_name;
use crate::fault::{Fault, guarded};
use crate::handler::{Ending, EventHandler};
use crate::report::{self, Subject};
use crate::stop::{DEFAULT_GRACE, Stop};
use crate::{BoxError, BoxFuture, Condition, Error, InvocationContext, InvocationRecord, backoff};
use retry_runtime::ErrorClass;
use std::sync::Arc;
use std::time::Duration;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The handler of a timer or a stream trigger. Its own retry attribute makes its retries.
pub(crate) type Handler<Input> = Box<dyn Fn(Input) -> BoxFuture<Result<(), Fault>> + Send + Sync>;

pub(crate) fn handler<Input, F, E>(
    handler: impl Fn(Input) -> F + Send + Sync + 'static,
) -> Handler<Input>
where
    F: Future<Output = Result<(), E>> + Send + 'static,
    E: Into<BoxError>,
{
    Box::new(move |input| {
        let call = handler(input);
        Box::pin(async move { call.await.map_err(Fault::from_error) })
    })
}

/// The settings that every function has.
pub(crate) struct Function {
    pub name: Arc<str>,
    pub timeout: Option<Duration>,
    pub grace_period: Duration,
    pub on_failure: Option<AnyDestination>,
}

impl Function {
    pub(crate) fn new(name: String) -> Self {
        Self { name: name.into(), timeout: None, grace_period: DEFAULT_GRACE, on_failure: None }
    }

    /// An invoker, whose attempts always have a time limit.
    pub(crate) fn of_events(name: String) -> Self {
        Self { timeout: Some(DEFAULT_TIMEOUT), ..Self::new(name) }
    }

    pub(crate) fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = Some(timeout.min(Duration::from_hours(365 * 24)));
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        check_name(&self.name)?;
        if self.timeout.is_some_and(|limit| limit.is_zero()) {
            return Err(Error::setting("with a `timeout` of zero no event could run; raise it"));
        }
        Ok(())
    }

    /// Runs `call` within the time limit, and turns a panic or a timeout into a fault.
    pub(crate) async fn attempt<T>(
        &self,
        call: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        // The guard is outermost, because a call that times out may panic as it is dropped.
        guarded(async {
            let Some(limit) = self.timeout else { return call.await };
            tokio::time::timeout(limit, call).await.unwrap_or_else(|_| {
                let message = format!("Task timed out after {:.2} seconds", limit.as_secs_f64());
                Err(Fault::new(ErrorClass::Transient, "Sandbox.Timedout", message))
            })
        })
        .await
    }

    /// Makes one attempt at an event. The outer error means that the event cannot be read.
    pub(crate) async fn invoke(
        &self,
        handler: &EventHandler,
        event: &[u8],
        context: InvocationContext,
    ) -> serde_json::Result<Ending> {
        let age = context.event_age;
        let result = self.attempt(async {
            match handler(event, context) {
                Ok(call) => {
                    report::invoking(&self.name, age);
                    call.await.map(Ok)
                }
                Err(unreadable) => Ok(Err(unreadable)),
            }
        });
        result.await.map_or_else(|fault| Ok(Err(fault)), |read| read.map(Ok))
    }

    /// Runs a trigger's handler. Returns `None` if the grace period cut it off, or if it failed
    /// after a stop was requested: that failure may only mean that its retries were cancelled.
    pub(crate) async fn run<Input>(
        &self,
        handler: &Handler<Input>,
        input: Input,
        stop: &Stop,
    ) -> Option<Result<(), Fault>> {
        let attempt = self.attempt(async { handler(input).await });
        let Err(fault) = stop.within_grace(Duration::ZERO, attempt).await? else {
            return Some(Ok(()));
        };
        // Yields first, so that a stop which came at the same time as the error is seen below.
        tokio::task::yield_now().await;
        if stop.is_requested() {
            return None;
        }
        report::attempt_failed(&self.name, fault.is_throttle());
        Some(Err(fault))
    }

    /// Offers a record once, and returns whether the destination took it.
    pub(crate) async fn offer(
        &self,
        destination: &AnyDestination,
        subject: Subject<'_>,
        record: InvocationRecord,
    ) -> bool {
        let sent = destination.send(record).await;
        sent.inspect_err(|refusal| report::delivery_failed(&self.name, subject, &refusal.cause))
            .is_ok()
    }

    /// Offers a record with backoff, until it is taken. `None` if the grace period ends first.
    pub(crate) async fn offer_until_taken(
        &self,
        destination: &AnyDestination,
        subject: Subject<'_>,
        record: &InvocationRecord,
        stop: &Stop,
    ) -> Option<()> {
        let mut failures = backoff::Failures::default();
        let offers = async {
            while !self.offer(destination, subject, record.clone()).await {
                tokio::time::sleep(failures.add()).await;
            }
        };
        stop.within_grace(Duration::ZERO, offers).await
    }

    pub(crate) fn report_given_up(&self, subject: Subject<'_>, events: usize, fault: &Fault) {
        report::gave_up(
            &self.name,
            subject,
            events,
            Condition::RetriesExhausted,
            &fault.payload.error_message,
        );
    }
}
