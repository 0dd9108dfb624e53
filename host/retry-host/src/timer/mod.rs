//! Azure's timer trigger.

mod clock;
mod context;
mod ncrontab;
mod outbox;
mod overview;
mod run;
mod schedule;
mod status;

pub use context::TimerContext;
pub use overview::TimerStatus;
pub use schedule::TimerSchedule;

use crate::destination::AnyDestination;
use crate::function::{self, Function, Handler};
use crate::stop::{Running, Stop};
use crate::{BoxError, Destination, Error, Store, report};
use clock::Clock;
use outbox::Outbox;
use run::{Runner, Settings};
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// Calls a handler on a schedule. The handler's own retry attribute does the retrying.
///
/// Runs never overlap, and retries are part of a run. After an overrun one run follows at once,
/// and the other missed ones are dropped. A run that fails is reported, and the schedule goes on.
/// Dropping the timer begins a shutdown.
///
/// ```
/// use retry_host::{BoxError, Timer, TimerContext};
/// use retry_runtime::fixed_delay_retry;
///
/// #[fixed_delay_retry(4, "00:00:10")]
/// async fn clean_up(timer: TimerContext) -> Result<(), BoxError> {
///     println!("cleaning up for {:?}", timer.scheduled());
///     Ok(())
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let timer = Timer::builder("clean-up", "0 */5 * * * *".parse()?, clean_up).start().await?;
/// timer.shutdown().await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "dropping a timer stops it"]
pub struct Timer(Running);

impl Timer {
    /// Begins the [settings](TimerBuilder). The name is the key of the stored status.
    pub fn builder<H, F, E>(
        name: impl Into<String>,
        schedule: TimerSchedule,
        handler: H,
    ) -> TimerBuilder
    where
        H: Fn(TimerContext) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Into<BoxError>,
    {
        TimerBuilder {
            function: Function::new(name.into()),
            schedule,
            handler: function::handler(handler),
            store: None,
            run_on_startup: false,
            is_singleton: None,
            clock_start: None,
        }
    }

    /// Starts no more runs, and drops a running one after the
    /// [grace period](TimerBuilder::grace_period). A run that is dropped or fails by then has not
    /// ended: with a stored status, the next start makes it again, as past due.
    ///
    /// # Errors
    ///
    /// The status of the last run could not be stored.
    pub async fn shutdown(&self) -> Result<(), Error> {
        self.0.shutdown().await
    }
}

/// The settings of a [`Timer`].
///
/// ```
/// # use {retry_host::*, std::time::{Duration, UNIX_EPOCH}};
/// # async fn clean_up(_: TimerContext) -> Result<(), BoxError> { Ok(()) }
/// # #[tokio::main] async fn main() -> Result<(), Error> {
/// let timer = Timer::builder("clean-up", "0 0 3 * * *".parse()?, clean_up)
///     .store(Store::memory())
///     .singleton(false)
///     .run_on_startup(true)
///     .timeout(Duration::from_secs(3600))
///     .grace_period(Duration::from_secs(5))
///     .on_failure(|record: InvocationRecord| async move { Ok(eprintln!("{record:?}")) })
///     .clock_starts_at(UNIX_EPOCH)
///     .start()
///     .await?;
/// # Ok(()) }
/// ```
#[must_use = "nothing runs until `start`"]
pub struct TimerBuilder {
    function: Function,
    schedule: TimerSchedule,
    handler: Handler<TimerContext>,
    store: Option<Store>,
    run_on_startup: bool,
    is_singleton: Option<bool>,
    clock_start: Option<SystemTime>,
}

impl TimerBuilder {
    /// Keeps the status across restarts, so that a start after a missed occurrence gives one
    /// past-due run. The timer is then a [singleton](Self::singleton), unless you say otherwise.
    pub fn store(mut self, store: Store) -> Self {
        self.store = Some(store);
        self
    }

    /// Runs each occurrence once across the processes that share the store, as Azure does. It goes by
    /// the database's clock. A run whose process is killed is made again by another.
    ///
    /// It is on by default if there is a [store](Self::store). With `false`, each process makes every run.
    pub fn singleton(mut self, is_singleton: bool) -> Self {
        self.is_singleton = Some(is_singleton);
        self
    }

    /// The limit on one run, with its retries. A run that passes it is dropped, and has failed. By
    /// default there is none.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.function.timeout = Some(timeout);
        self
    }

    /// Also runs once at the start. Off by default. A past-due run takes its place.
    pub fn run_on_startup(mut self, run_on_startup: bool) -> Self {
        self.run_on_startup = run_on_startup;
        self
    }

    /// How long a run may go on after shutdown begins; 10 seconds by default.
    pub fn grace_period(mut self, grace_period: Duration) -> Self {
        self.function.grace_period = grace_period;
        self
    }

    /// Gets a record of each failed run, at least once. The schedule does not wait for it. Up to
    /// 1,000 records wait in the store, or in memory if there is none, and then the oldest are dropped.
    pub fn on_failure(mut self, destination: impl Destination) -> Self {
        self.function.on_failure = Some(AnyDestination::new(destination));
        self
    }

    /// For tests: the time of day is `time` at the start, and then follows tokio's clock exactly.
    /// After `singleton(true)`, a database's clock takes its place.
    pub fn clock_starts_at(self, time: SystemTime) -> Self {
        Self { clock_start: Some(time), ..self }
    }

    /// Starts the timer.
    ///
    /// # Errors
    ///
    /// The name is empty, too long or has a control character, the timeout is zero, a singleton has
    /// no store, or the store failed.
    pub async fn start(self) -> Result<Timer, Error> {
        let Self { function, schedule, handler, store, run_on_startup, is_singleton, clock_start } =
            self;
        function.check()?;
        report::describe_metrics();
        if is_singleton == Some(true) && store.is_none() {
            return Err(Error::setting(
                "a singleton timer needs a store that its processes share; call `store`, or remove `singleton(true)`",
            ));
        }
        let (stop, function) = (Stop::new(function.grace_period), Arc::new(function));
        let outbox = Outbox::new(&function, store.clone());
        let settings = Settings {
            function,
            schedule,
            handler,
            outbox: outbox.clone(),
            run_on_startup,
            is_singleton: is_singleton.unwrap_or(store.is_some()),
            keeps_clock: clock_start.is_some() && is_singleton.is_none(),
            store: store.unwrap_or_else(Store::memory),
        };
        let clock =
            clock_start.map_or(Clock::System, |time| Clock::Set(time, tokio::time::Instant::now()));
        let runner = Runner::start(settings, clock, stop.clone()).await?;
        Ok(Timer(Running::spawn(stop.clone(), async move {
            let Some(outbox) = outbox else { return runner.run().await };
            // In a task of its own, a destination that blocks its thread holds no run up.
            let closing = outbox.closing.clone().drop_guard();
            let sender = tokio::spawn(async move {
                stop.within_grace(Duration::ZERO, outbox.send()).await;
                outbox.closing.cancelled().await;
                outbox.abandon();
            });
            let result = runner.run().await;
            drop(closing);
            let _ = sender.await;
            result
        })))
    }
}

impl fmt::Debug for TimerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimerBuilder").field("name", &self.function.name).finish_non_exhaustive()
    }
}
