//! An invoker's settings.

use super::dispatch::Dispatcher;
use super::drain::Drain;
use super::refusal::refuser;
use super::worker::Worker;
use super::{Invoker, Queue, Shared, chores};
use crate::destination::AnyDestination;
use crate::function::Function;
use crate::handler::TypedHandler;
use crate::queue::intake::Intake;
use crate::stop::{Running, Stop};
use crate::store::{Destinations, Lane, Limits, WorkerSettings};
use crate::{BoxError, Destination, Error, InvocationContext, Store, report};
use retry_runtime::{ErrorClass, RetryPolicy};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// The settings of an [`Invoker`] whose handler takes a `T` and fails with an `E`. Its `S` is
/// [`NoStore`] until it has been given a [store](Self::store).
///
/// ```
/// # use {retry_host::*, retry_runtime::RetryPolicy, std::time::Duration};
/// # async fn resize(width: u32, _: InvocationContext) -> Result<u32, BoxError> { Ok(width) }
/// # #[tokio::main] async fn main() -> Result<(), Error> {
/// let invoker = Invoker::builder("resize", resize)
///     .store(Store::memory())
///     .policy(RetryPolicy::lambda().with_max_retry_count(1))
///     .concurrency(8)
///     .timeout(Duration::from_secs(3))
///     .capacity(10_000)
///     .record_capacity(100_000)
///     .dead_letter_retention(Duration::from_secs(14 * 86_400))
///     .grace_period(Duration::from_secs(5))
///     .classify(retry_runtime::classify::inside(retry_runtime::classify::io))
///     .on_success(|record: InvocationRecord| async move { Ok(println!("{record:?}")) })
///     .on_failure(|record: InvocationRecord| async move { Ok(eprintln!("{record:?}")) })
///     .start()
///     .await?;
/// # Ok(()) }
/// ```
#[must_use = "nothing runs until `start`"]
pub struct InvokerBuilder<T, E, S = Store> {
    function: Function,
    handler: TypedHandler<T, E>,
    store: S,
    policy: RetryPolicy,
    concurrency: usize,
    limits: Limits,
    retention: Option<Duration>,
    on_success: Option<AnyDestination>,
}

/// Marks an [`InvokerBuilder`] that cannot start yet, because it has not been told where to keep its
/// events.
///
/// ```compile_fail,E0599
/// # use retry_host::{BoxError, InvocationContext, Invoker};
/// # async fn resize(width: u32, _: InvocationContext) -> Result<u32, BoxError> { Ok(width) }
/// let starting = Invoker::builder("resize", resize).start();
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct NoStore;

#[diagnostic::on_unimplemented(
    message = "this invoker has no store",
    label = "call `.store(..)` before this",
    note = "`Store::sqlite` and `Store::postgres` keep events through a crash. With `Store::memory()` they end with the process"
)]
pub trait HasStore {
    fn chosen_store(&self) -> Store;
}

impl<T, E> HasStore for InvokerBuilder<T, E> {
    fn chosen_store(&self) -> Store {
        self.store.clone()
    }
}

impl<T: Serialize + DeserializeOwned + 'static> Invoker<T> {
    /// Begins the [settings](InvokerBuilder). Invokers with one name and one store share a queue.
    ///
    /// ```
    /// # use retry_host::{BoxError, InvocationContext, Invoker};
    /// let builder = Invoker::builder("double", async |n: u32, _: InvocationContext| Ok::<_, BoxError>(n * 2));
    /// ```
    pub fn builder<H, F, R, E>(name: impl Into<String>, handler: H) -> InvokerBuilder<T, E, NoStore>
    where
        H: Fn(T, InvocationContext) -> F + Send + Sync + 'static,
        F: Future<Output = Result<R, E>> + Send + 'static,
        R: Serialize,
        E: Into<BoxError> + 'static,
    {
        InvokerBuilder {
            function: Function::of_events(name.into()),
            handler: TypedHandler::new(handler),
            store: NoStore,
            policy: RetryPolicy::lambda(),
            concurrency: 16,
            limits: Limits::DEFAULT,
            retention: None,
            on_success: None,
        }
    }
}

impl<T: Serialize + DeserializeOwned + 'static, E: Into<BoxError> + 'static, S>
    InvokerBuilder<T, E, S>
{
    /// Where events are kept. There is no default, because those in [`Store::memory`] end with the
    /// process.
    pub fn store(self, store: Store) -> InvokerBuilder<T, E> {
        let Self { function, handler, policy, concurrency, limits, retention, on_success, .. } =
            self;
        InvokerBuilder {
            function,
            handler,
            store,
            policy,
            concurrency,
            limits,
            retention,
            on_success,
        }
    }

    /// The default is [`RetryPolicy::lambda`]. A policy's `max_elapsed` is the maximum event age.
    pub fn policy(self, policy: RetryPolicy) -> Self {
        Self { policy, ..self }
    }

    /// The most attempts that run at a time in this invoker; 16 by default. As on Lambda, 0 does
    /// not pause: each event that is added through this invoker goes to the dead letters and the
    /// failure destination. Other events are left to other workers.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// The limit on one attempt; 30 seconds by default, and never more than 365 days.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.function.set_timeout(timeout);
        self
    }

    /// The most events that may be queued, running or undelivered; 1,000,000 by default. Past half
    /// of it `invoke` slows down, and at it `invoke` refuses.
    pub fn capacity(self, capacity: u64) -> Self {
        Self { limits: Limits { capacity, ..self.limits }, ..self }
    }

    /// Gives undelivered records a limit of their own, so that they no longer count toward
    /// [`capacity`](Self::capacity). While a destination is down, events then go on until this many
    /// records wait.
    pub fn record_capacity(self, records: u64) -> Self {
        Self { limits: Limits { record_capacity: Some(records), ..self.limits }, ..self }
    }

    /// Deletes each dead letter once it has been one for this long. Without this they are kept
    /// until someone redrives or deletes them. Among several workers the shortest retention counts.
    pub fn dead_letter_retention(self, retention: Duration) -> Self {
        Self { retention: Some(retention), ..self }
    }

    /// How long running attempts may go on after shutdown begins; 10 seconds by default.
    pub fn grace_period(mut self, grace_period: Duration) -> Self {
        self.function.grace_period = grace_period;
        self
    }

    /// Gives each error its class, in place of the [one that it carries](ErrorClass).
    pub fn classify(mut self, classify: impl Fn(&E) -> ErrorClass + Send + Sync + 'static) -> Self {
        self.handler.classifier = Some(Arc::new(classify));
        self
    }

    /// Gets a record of each success, at least once.
    pub fn on_success(self, destination: impl Destination) -> Self {
        Self { on_success: Some(AnyDestination::new(destination)), ..self }
    }

    /// Gets a record of each event that failed for good, at least once. The event also stays in
    /// the store as a dead letter.
    pub fn on_failure(mut self, destination: impl Destination) -> Self {
        self.function.on_failure = Some(AnyDestination::new(destination));
        self
    }
}

// With the bound here and not on the method, a missing store is one error and not three.
impl<T: Serialize + DeserializeOwned + 'static, E: Into<BoxError> + 'static, S>
    InvokerBuilder<T, E, S>
where
    Self: HasStore,
{
    /// Starts the workers, which also take up what an earlier run left in the store.
    ///
    /// # Errors
    ///
    /// The name is empty, too long or has a control character, or the timeout or a capacity is
    /// zero.
    pub async fn start(self) -> Result<Invoker<T>, Error> {
        let store = self.chosen_store();
        let Self { function, policy, concurrency, limits, on_success, .. } = self;

        function.check()?;
        report::describe_metrics();
        let settings = [
            ("capacity", limits.capacity == 0),
            ("record_capacity", limits.record_capacity == Some(0)),
        ];
        if let Some((setting, _)) = settings.into_iter().find(|(_, is_zero)| *is_zero) {
            return Err(Error::setting(format_args!(
                "with a `{setting}` of zero no event could run; raise it"
            )));
        }
        let stop = Stop::new(function.grace_period);
        let destinations = Destinations {
            on_success: on_success.is_some(),
            on_failure: function.on_failure.is_some(),
        };
        let served = [concurrency > 0, destinations.on_success, destinations.on_failure];
        let lanes = Lane::ALL.into_iter().filter(|lane| served[*lane as usize]).collect();
        let member = store.local.join(Arc::clone(&function.name), lanes);
        let refuser = (concurrency == 0)
            .then(|| refuser(Arc::clone(&function.name), destinations.on_failure));
        let intake = Arc::new(Intake::new(Arc::clone(&function.name), store.clone(), refuser));
        let settings = WorkerSettings {
            concurrency,
            timeout: function.timeout,
            policy: Some(policy),
            destinations,
        };
        let worker = Worker {
            id: member.id,
            function,
            store,
            handlers: [false, true]
                .map(|encodes| self.handler.erased(|json| serde_json::from_slice(json), encodes)),
            policy,
            settings,
            on_success,
            stop: stop.clone(),
        };
        let (drain_requests, drain) = Drain::new();
        let mut dispatcher = Dispatcher::new(worker, member, Arc::clone(&intake), drain);
        dispatcher.enlist().await;
        let chores = chores::run(Arc::clone(&intake), self.retention);
        let running = Running::spawn(stop, async {
            tokio::select! {
                biased;
                result = dispatcher.run() => result,
                never = chores => match never {},
            }
        });
        Ok(Invoker {
            queue: Queue::new(intake, limits),
            shared: Arc::new(Shared { drain_requests, running }),
        })
    }
}

impl<T, E, S> fmt::Debug for InvokerBuilder<T, E, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InvokerBuilder").field("name", &self.function.name).finish_non_exhaustive()
    }
}
