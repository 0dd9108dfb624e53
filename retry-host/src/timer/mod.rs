//! Azure's timer trigger.

mod clock;
mod context;
mod ncrontab;
mod run;
mod schedule;

pub use context::TimerContext;
pub use schedule::TimerSchedule;

use crate::destination::AnyDestination;
use crate::error::check_name;
use crate::fault::Fault;
use crate::stop::{DEFAULT_GRACE, Running, Stop};
use crate::{BoxError, Destination, Error, Store};
use clock::Clock;
use run::Settings;
use std::fmt;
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
        let handler: run::Handler = Box::new(move |context| {
            let call = handler(context);
            Box::pin(async move { call.await.map_err(Fault::from_error) })
        });
        let settings = Settings {
            name: name.into(),
            schedule,
            handler,
            store: Store::memory(),
            run_on_startup: false,
            on_failure: None,
        };
        TimerBuilder { settings, grace_period: DEFAULT_GRACE, clock_start: None }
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
///     .run_on_startup(true)
///     .grace_period(Duration::from_secs(5))
///     .on_failure(|record: InvocationRecord| async move { Ok(eprintln!("{record:?}")) })
///     .clock_starts_at(UNIX_EPOCH)
///     .start()
///     .await?;
/// # Ok(()) }
/// ```
#[must_use = "nothing runs until `start`"]
pub struct TimerBuilder {
    settings: Settings,
    grace_period: Duration,
    clock_start: Option<SystemTime>,
}

impl TimerBuilder {
    /// Keeps the status across restarts, so that a start after a missed occurrence gives one
    /// past-due run. The store is no lock: each process that starts the timer runs it.
    pub fn store(mut self, store: Store) -> Self {
        self.settings.store = store;
        self
    }

    /// Also runs once at the start. Off by default. A past-due run takes its place.
    pub fn run_on_startup(mut self, run_on_startup: bool) -> Self {
        self.settings.run_on_startup = run_on_startup;
        self
    }

    /// How long a run may go on after shutdown begins; 10 seconds by default.
    pub fn grace_period(self, grace_period: Duration) -> Self {
        Self { grace_period, ..self }
    }

    /// Is offered a record of each failed run, once: the schedule does not wait for it to recover.
    pub fn on_failure(mut self, destination: impl Destination) -> Self {
        self.settings.on_failure = Some(AnyDestination::new(destination));
        self
    }

    /// For tests: the time of day is `time` at the start, and then follows tokio's clock exactly.
    pub fn clock_starts_at(self, time: SystemTime) -> Self {
        Self { clock_start: Some(time), ..self }
    }

    /// Starts the timer.
    ///
    /// # Errors
    ///
    /// The name is empty, too long or has a control character, or the store failed.
    pub async fn start(self) -> Result<Timer, Error> {
        check_name(&self.settings.name)?;
        let clock = self
            .clock_start
            .map_or(Clock::System, |time| Clock::Set(time, tokio::time::Instant::now()));
        let (started, stop) = (clock.now(), Stop::new(self.grace_period));
        let status = self.settings.load(started).await?;
        Ok(Timer(Running::spawn(stop.clone(), self.settings.run(status, clock, started, stop))))
    }
}

impl fmt::Debug for TimerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimerBuilder").field("name", &self.settings.name).finish_non_exhaustive()
    }
}
