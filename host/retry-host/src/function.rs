//! The one way to run a function: call its handler within a time limit, catch its panic, deliver
//! its failure, and stop at shutdown. The invoker and the triggers share this. They differ in where
//! their events come from, and in who makes the retries.

use crate::destination::AnyDestination;
use crate::error::check_name;
use crate::fault::{Fault, guarded};
use crate::handler::{Ending, EventHandler};
use crate::report::{self, Subject};
use crate::reruns::Reruns;
use crate::runtime_private::listen;
use crate::stop::{DEFAULT_GRACE, Stop};
use crate::{BoxError, BoxFuture, Condition, Error, InvocationContext, InvocationRecord, backoff};
use retry_runtime::{ErrorClass, Scope};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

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

    /// Runs `call` within what is left of the time limit `since` then, and turns a panic or a timeout
    /// into a fault. The retried calls inside it know of that limit, and tell what their guards did.
    async fn attempt<T>(
        &self,
        since: Instant,
        call: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        // The scope is taken outside the listener's frame, which it would otherwise move to the heap.
        let limit = self.timeout.map(|limit| {
            let left = limit.saturating_sub(since.elapsed());
            (limit, left, Scope::current().with_max_elapsed(left))
        });
        // The guard is around the timeout, because a call that times out may panic as it is dropped.
        let (result, held_back) = listen(guarded(async {
            let Some((limit, left, scope)) = limit else { return call.await };
            tokio::time::timeout(left, scope.attach(call)).await.unwrap_or_else(|_| {
                let message = format!("Task timed out after {:.2} seconds", limit.as_secs_f64());
                Err(Fault::new(ErrorClass::Transient, "Sandbox.Timedout", message))
            })
        }))
        .await;
        result.map_err(|fault| fault.after(held_back))
    }

    /// Makes one attempt at an event. The outer error means that the event cannot be read.
    pub(crate) async fn invoke(
        &self,
        handler: &EventHandler,
        event: &[u8],
        context: InvocationContext,
    ) -> serde_json::Result<Ending> {
        let age = context.event_age;
        let result = self.attempt(Instant::now(), async {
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
    ///
    /// A handler that a guard has held back [runs again](Reruns), for up to `patience`.
    pub(crate) async fn run<Input: Clone>(
        &self,
        handler: &Handler<Input>,
        input: Input,
        subject: Subject<'_>,
        patience: Duration,
        stop: &Stop,
    ) -> Option<Result<(), Fault>> {
        let (start, mut reruns) = (Instant::now(), Reruns::default());
        let patience = patience.min(self.timeout.unwrap_or(Duration::MAX));
        loop {
            let input = input.clone();
            let attempt = self.attempt(start, async { handler(input).await });
            let Err(mut fault) = stop.within_grace(Duration::ZERO, attempt).await? else {
                return Some(Ok(()));
            };
            // Yields first, so that a stop which came at the same time as the error is seen below.
            tokio::task::yield_now().await;
            if stop.is_requested() {
                return None;
            }
            fault.excuse();
            report::attempt_failed(&self.name, fault.is_throttle());
            let wait = fault.held_back.and_then(|held_back| reruns.next(held_back));
            let Some(wait) = wait.filter(|wait| *wait < patience.saturating_sub(start.elapsed()))
            else {
                return Some(Err(fault));
            };
            report::waiting_for_a_guard(&self.name, subject, wait, fault.for_log());
            stop.unless_requested(tokio::time::sleep(wait)).await?;
        }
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
