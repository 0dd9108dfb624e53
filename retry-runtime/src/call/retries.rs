//! A call, for a loop that the user writes.

use crate::call::backoff::{Backoff, Delays as _};
use crate::call::parts::Using;
use crate::call::plan::{Declared, Plan};
use crate::call::state::Call;
use crate::call::tally::Tally;
use crate::call::verdict::{Ending, Verdict};
use crate::class::ErrorClass;
use crate::class::chain::chain_class;
use crate::guard::breaker::CircuitBreaker;
use crate::guard::breaker::admission::Admission;
use crate::guard::breaker::state::CircuitOpen;
use crate::guard::budget::RetryBudget;
use crate::policy::RetryPolicy;
use crate::policy::reason::StopReason;
use crate::report::level::LogLevel;
use crate::report::site::{Place, Site};
use crate::report::text::Text;
use crate::time::stopwatch::Stopwatch;
use crate::time::wait::Wait;
use std::borrow::Cow;
use std::error::Error;
use std::fmt::{self, Display};
use std::ops::Deref;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

/// A `&'static T` or an `Arc<T>`.
type Shared<T> = Arc<dyn Deref<Target = T> + Send + Sync>;

/// The retries of a loop of your own: a watcher, a stream, another library's middleware.
///
/// Tell it of each failure, and it gives the wait or the reason to stop. It counts, checks every
/// limit and reports exactly as the attributes do.
///
/// ```
/// use retry_runtime::{Retries, RetryPolicy, classify};
/// use std::{io, time::Duration};
///
/// async fn read(path: &str) -> io::Result<String> {
///     let mut retries = Retries::new(RetryPolicy::fixed_delay(4, Duration::from_secs(1)));
///     loop {
///         match std::fs::read_to_string(path) {
///             Ok(text) => {
///                 retries.succeeded();
///                 return Ok(text);
///             }
///             Err(error) => match retries.failed(classify::io(&error), &error) {
///                 Ok(wait) => wait.await,
///                 Err(_reason) => return Err(error),
///             },
///         }
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// assert_eq!(read("no such file").await.unwrap_err().kind(), io::ErrorKind::NotFound);
/// # }
/// ```
///
/// Its time counts from the first failure since it started afresh, so a healthy hour does not use
/// up the policy's [`max_elapsed`](RetryPolicy::with_max_elapsed). A clone counts by itself from
/// then on, and shares the budget and the breaker.
#[derive(Clone)]
#[must_use]
pub struct Retries {
    settings: Settings,
    running: Running,
}

#[derive(Clone)]
struct Settings {
    policy: RetryPolicy,
    budget: Option<Shared<RetryBudget>>,
    breaker: Option<Shared<CircuitBreaker>>,
    name: Option<Cow<'static, str>>,
    site: Site<'static>,
    line: u32,
    backoff: Option<Arc<dyn Fn() -> Delays + Send + Sync>>,
}

/// The loop may await its waits or block on them, so both clocks run, from the first failure.
type Clocks = Option<(Stopwatch<true>, Stopwatch<false>)>;

struct Running {
    call: Call<Using<Clocks, (), Admission>>,
    has_begun: bool,
    backoff: Option<Backoff<Delays>>,
}

type Delays = Box<dyn Iterator<Item = Duration> + Send + Sync>;

/// An attempt that has begun stays with the original.
impl Clone for Running {
    fn clone(&self) -> Self {
        let mut call = Call::start(self.call.clock);
        call.tally = self.call.tally;
        Self { call, has_begun: false, backoff: None }
    }
}

impl Retries {
    /// Retries under `policy`. Without a [name](Self::with_name), events and metrics give the file
    /// and line of this call.
    #[track_caller]
    pub fn new(policy: RetryPolicy) -> Self {
        let (module, line) = (Location::caller().file(), Location::caller().line());
        let site = Site {
            module,
            function: "",
            place: Place::Unknown,
            name: None,
            profile: None,
            level: LogLevel::Error,
        };
        Self {
            settings: Settings {
                policy,
                budget: None,
                breaker: None,
                name: None,
                site,
                line,
                backoff: None,
            },
            running: Running { call: Call::start(None), has_begun: false, backoff: None },
        }
    }

    /// Retries after each of the delays, as the option `backoff` does. `delays` is called anew
    /// whenever the count has started afresh.
    ///
    /// ```
    /// # use {retry_runtime::{ErrorClass, Retries, StopReason}, std::time::Duration};
    /// let mut retries = Retries::from_backoff(|| [Duration::from_secs(7)]);
    /// assert_eq!(retries.failed(ErrorClass::Transient, "down").unwrap().duration().as_secs(), 7);
    /// assert_eq!(retries.failed(ErrorClass::Transient, "down").unwrap_err(), StopReason::RetriesExhausted);
    /// ```
    #[track_caller]
    pub fn from_backoff<I>(delays: impl Fn() -> I + Send + Sync + 'static) -> Self
    where
        I: IntoIterator<Item = Duration, IntoIter: Send + Sync + 'static>,
    {
        let mut retries = Self::new(Declared::UNLIMITED);
        retries.settings.backoff = Some(Arc::new(move || Box::new(delays().into_iter())));
        retries
    }

    /// Sets the field and the label `function` of its events and metrics.
    pub fn with_name(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        self.settings.name = Some(name.into());
        self
    }

    /// Sets the highest level of its events. Metrics are not affected.
    pub fn with_level(mut self, level: LogLevel) -> Self {
        self.settings.site.level = level;
        self
    }

    /// Makes each retry spend from `budget`, which is a `&'static RetryBudget` or in an `Arc`.
    ///
    /// ```
    /// # use retry_runtime::{ErrorClass, Retries, RetryBudget, RetryPolicy};
    /// static BUDGET: RetryBudget = RetryBudget::new(20, 0.1);
    /// let mut retries = Retries::new(RetryPolicy::lambda()).with_budget(&BUDGET);
    /// retries.failed(ErrorClass::Transient, "down").unwrap();
    /// assert_eq!(BUDGET.available(), 19);
    /// ```
    pub fn with_budget(
        mut self,
        budget: impl Deref<Target = RetryBudget> + Send + Sync + 'static,
    ) -> Self {
        self.settings.budget = Some(Arc::new(budget));
        self
    }

    /// Puts the attempts under `breaker`, which is a `&'static CircuitBreaker` or in an `Arc`. Call
    /// [`begin`](Self::begin) ahead of each one.
    pub fn with_breaker(
        mut self,
        breaker: impl Deref<Target = CircuitBreaker> + Send + Sync + 'static,
    ) -> Self {
        self.settings.breaker = Some(Arc::new(breaker));
        self
    }

    /// Asks the breaker whether an attempt may run. Without a breaker there is no need to call it.
    ///
    /// An attempt that runs without this call still counts for the breaker, and an open breaker
    /// still ends its retries.
    ///
    /// ```
    /// # use retry_runtime::{CircuitBreaker, Retries, RetryPolicy, StopReason};
    /// static BREAKER: CircuitBreaker = CircuitBreaker::new();
    /// let mut retries = Retries::new(RetryPolicy::lambda()).with_breaker(&BREAKER);
    /// assert_eq!(retries.begin(), Ok(()));
    /// BREAKER.hold_open();
    /// assert_eq!(retries.begin(), Err(StopReason::CircuitOpen));
    /// ```
    ///
    /// # Errors
    ///
    /// [`StopReason::CircuitOpen`], while the breaker is open or another attempt is its probe.
    pub fn begin(&mut self) -> Result<(), StopReason> {
        // Drops an earlier attempt that never ended. If that was the breaker's probe, it would keep
        // this attempt from running.
        let Running { call, has_begun, .. } = &mut self.running;
        call.release();
        call.begin(self.settings.plan(""));
        *has_begun = true;
        if !call.is_refused() {
            return Ok(());
        }
        let reason = StopReason::CircuitOpen;
        let verdict = Verdict::new(Ending::Refused(reason), None);
        call.next(
            self.settings.plan(&self.settings.label()),
            &mut (verdict, Text::Display(&CircuitOpen, None)),
        );
        *has_begun = false;
        Err(reason)
    }

    /// An attempt that ran without `begin` asks the breaker once it has ended.
    fn ended(&mut self) {
        if !std::mem::take(&mut self.running.has_begun) {
            self.running.call.begin(self.settings.plan(""));
        }
    }

    /// Counts and reports a failure of this class, and gives the wait before the next attempt.
    ///
    /// # Errors
    ///
    /// The reason to stop. The count stays as it is until [`succeeded`](Self::succeeded) or
    /// [`reset`](Self::reset).
    pub fn failed(&mut self, class: ErrorClass, error: impl Display) -> Result<Wait, StopReason> {
        self.fail(class, Text::Display(&error, None))
    }

    /// [`failed`](Self::failed), with the class that the error carries. Its causes are logged too.
    /// For an `anyhow::Error` or a boxed error, pass `&*error`.
    ///
    /// ```
    /// # use retry_runtime::{ClassifyExt, Retries, RetryPolicy, StopReason};
    /// let error = anyhow::Error::from("x".parse::<u8>().permanent().unwrap_err());
    /// let mut retries = Retries::new(RetryPolicy::lambda());
    /// assert_eq!(retries.failed_with(&*error).unwrap_err(), StopReason::Permanent);
    /// ```
    ///
    /// # Errors
    ///
    /// The reason to stop.
    pub fn failed_with(&mut self, error: &(dyn Error + 'static)) -> Result<Wait, StopReason> {
        let class = chain_class(Some(error)).unwrap_or(ErrorClass::Transient);
        self.failed_as(class, error)
    }

    pub(crate) fn failed_as(
        &mut self,
        class: ErrorClass,
        error: &(dyn Error + 'static),
    ) -> Result<Wait, StopReason> {
        self.fail(class, Text::Display(&error, error.source()))
    }

    fn fail(&mut self, class: ErrorClass, error: Text<'_>) -> Result<Wait, StopReason> {
        self.ended();
        let (call, policy) = (&mut self.running.call, &self.settings.policy);
        call.clock
            .get_or_insert_with(|| (Stopwatch::start_for(policy), Stopwatch::start_for(policy)));
        let mut failure = (Verdict::new(Ending::Failed, Some(class)), error);
        let label = self.settings.label();
        if let Some(delays) = &self.settings.backoff {
            let backoff = self.running.backoff.get_or_insert_with(|| delays().backoff());
            call.follow(self.settings.plan(&label), backoff, &mut failure);
        }
        let wait = call.next(self.settings.plan(&label), &mut failure);
        wait.ok_or_else(|| failure.0.reason())
    }

    /// Reports a recovery if there were retries, refills the budget, and starts afresh.
    pub fn succeeded(&mut self) {
        self.ended();
        let call = &mut self.running.call;
        let label = if call.has_retried() { self.settings.label() } else { Cow::default() };
        call.succeeded(self.settings.plan(&label));
        call.release();
        self.reset();
    }

    /// Starts the count, the backoff and the time afresh, and reports nothing.
    pub fn reset(&mut self) {
        (self.running.call.tally, self.running.call.clock) = (Tally::ZERO, None);
        self.running.backoff = None;
    }

    /// The retries that it has allowed since it started afresh. Under
    /// [`RetryPolicy::lambda`] it counts both lanes.
    #[must_use]
    pub fn retry_count(&self) -> u32 {
        self.running.call.tally.counts().total()
    }
}

impl Settings {
    fn label(&self) -> Cow<'_, str> {
        match &self.name {
            Some(name) => Cow::Borrowed(name),
            None => format!("{}:{}", self.site.module, self.line).into(),
        }
    }

    fn plan<'a>(&'a self, label: &'a str) -> Plan<'a> {
        Plan {
            name: Some(label),
            budget: self.budget.as_deref().map(Deref::deref),
            breaker: self.breaker.as_deref().map(Deref::deref),
            ..Plan::new(&self.policy, &self.site)
        }
    }
}

impl fmt::Debug for Retries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retries")
            .field("name", &self.settings.label())
            .field("policy", &self.settings.policy)
            .field("retry_count", &self.retry_count())
            .finish_non_exhaustive()
    }
}
