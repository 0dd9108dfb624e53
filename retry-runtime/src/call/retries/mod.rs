//! A call, for a loop that the user writes.

mod for_clients;
#[cfg(feature = "tower")]
pub(crate) mod for_tower;
mod setup;

use crate::call::attempt::{Cut, Refusal};
use crate::call::backoff::{Backoff, Delays as _};
use crate::call::declared::Declared;
use crate::call::driver::Step;
use crate::call::guarded::Guarded;
use crate::call::verdict::{Ending, Verdict};
use crate::class::ErrorClass;
use crate::class::chain::chain_class;
use crate::guard::breaker::state::CircuitOpen;
use crate::policy::reason::StopReason;
use crate::report::text::Text;
use crate::scope::frame::Key;
use crate::scope::held_back;
use crate::time::limits::TimedOut;
use crate::time::wait::Wait;
pub(crate) use setup::Shared;
use setup::{Delays, Setup, Source};
use std::borrow::Cow;
use std::error::Error;
use std::fmt::{self, Display};
use std::mem;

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
/// up the policy's [`max_elapsed`](crate::RetryPolicy::with_max_elapsed). A clone counts by itself from
/// then on, and shares the guards.
#[must_use]
pub struct Retries {
    setup: Setup,
    call: Guarded,
    /// Whether the call has taken its settings since it started afresh.
    has_started: bool,
    latest: Latest,
    backoff: Option<Backoff<Delays>>,
}

/// What is known of the attempt whose end the loop will tell next.
enum Latest {
    /// It has run without asking the guards.
    Unannounced,
    /// The guards were asked. If it is a failure, this is how it has ended.
    Admitted(Ending),
    /// It has gained ground, and the guards have counted that as its success.
    Progressed,
}

/// The call of each `Retries` starts from this. The setup replaces the site.
static UNLIMITED: Declared = Declared::new(Declared::UNLIMITED, "", "", || "");

/// An attempt that has begun stays with the original.
impl Clone for Retries {
    fn clone(&self) -> Self {
        let (setup, call) = (self.setup.clone(), self.call.fork());
        Self {
            setup,
            call,
            has_started: self.has_started,
            latest: Latest::Unannounced,
            backoff: None,
        }
    }
}

impl Retries {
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
    /// [`StopReason::MaxElapsed`], once the deadline of its profile has passed.
    pub fn begin(&mut self) -> Result<(), StopReason> {
        let Some(refusal) = self.announce() else { return Ok(()) };
        self.latest = Latest::Admitted(Cut::Refused(refusal).ending());
        match refusal {
            Refusal::Open => self.failed(ErrorClass::Transient, CircuitOpen).map(drop),
            Refusal::Late(error) => self.failed(ErrorClass::Transient, error).map(drop),
        }
    }

    /// Runs one attempt under the guards and the time limits, in place of [`begin`](Self::begin). It
    /// waits for the limiter first. Then tell [`succeeded`](Self::succeeded) or
    /// [`failed`](Self::failed) of the result, as after any attempt.
    ///
    /// ```
    /// use retry_runtime::{Retries, RetryPolicy, RetryProfile};
    /// use std::{io, time::Duration};
    ///
    /// static FEED: RetryProfile = RetryProfile::new("feed", RetryPolicy::fixed_delay(2, Duration::from_secs(1)))
    ///     .with_timeout(Duration::from_secs(5));
    ///
    /// async fn connect() -> io::Result<()> {
    ///     let mut retries = Retries::from_profile(&FEED);
    ///     loop {
    ///         match retries.attempt(std::future::pending::<io::Result<()>>()).await {
    ///             Ok(()) => return Ok(retries.succeeded()),
    ///             Err(error) => match retries.failed_with(&error) {
    ///                 Ok(wait) => wait.await,
    ///                 Err(_reason) => return Err(error),
    ///             },
    ///         }
    ///     }
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
    /// assert_eq!(connect().await.unwrap_err().kind(), io::ErrorKind::TimedOut);
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// The error of `work`, or one that is made from [`TimedOut`] or [`CircuitOpen`].
    pub async fn attempt<T, E>(&mut self, work: impl Future<Output = Result<T, E>>) -> Result<T, E>
    where
        E: From<TimedOut> + From<CircuitOpen> + 'static,
    {
        let result = self.run(work, true).await;
        // The loop may make other calls before it tells of this one.
        self.call.running.permits.leave_seat();
        result.unwrap_or_else(|cut| Err(cut.into_error(E::from, E::from)))
    }

    /// `is_repeatable` tells a test whether a retry could follow.
    pub(crate) async fn run<T, E: 'static>(
        &mut self,
        work: impl Future<Output = Result<T, E>>,
        is_repeatable: bool,
    ) -> Result<Result<T, E>, Cut> {
        self.prepare();
        self.run_prepared(work, is_repeatable, false).await
    }

    /// The first step of `run`.
    pub(crate) fn prepare(&mut self) {
        self.start();
        self.latest = Latest::Unannounced;
        self.call.give_up_permits();
        self.call.clock.start();
        self.call.renew_limits();
    }

    /// The rest. An attempt whose request `has_left` already can no longer wait or be refused.
    #[cfg_attr(not(feature = "test-util"), expect(unused_variables))]
    pub(crate) async fn run_prepared<T, E: 'static>(
        &mut self,
        work: impl Future<Output = Result<T, E>>,
        is_repeatable: bool,
        has_left: bool,
    ) -> Result<Result<T, E>, Cut> {
        /// An attempt that is dropped must not keep its seat, or its place as the breaker's probe.
        struct Unfinished<'a>(&'a mut Guarded);

        impl Drop for Unfinished<'_> {
            fn drop(&mut self) {
                self.0.give_up_permits();
            }
        }

        #[cfg(feature = "test-util")]
        let work = self.trial().repeatable_if(is_repeatable).around(work, |error| error.result());
        let guards = self.setup.guards();
        let _awaited = self.call.tell_outer_calls(guards);
        let call = Unfinished(&mut self.call);
        if has_left {
            call.0.running.limiter = guards.limiter.map(Key::of);
            call.0.ask_breaker(guards);
            call.0.running.refusal = None;
        } else {
            while let Some(wait) = call.0.admit(guards) {
                wait.await;
            }
        }
        let result = match call.0.attempt(work).await {
            Ok(Ok(_)) if call.0.loses_reply() => Err(call.0.running.fault()),
            result => result,
        };
        mem::forget(call);
        let ending = result.as_ref().err().map_or(Ending::Failed, Cut::ending);
        self.latest = Latest::Admitted(ending);
        result
    }

    #[cfg(feature = "test-util")]
    fn trial(&mut self) -> super::trial::Trial {
        use super::trial::Trial;
        if !Trial::is_wanted() {
            return Trial::NONE;
        }
        self.call.name.get_or_insert_with(|| self.setup.label().into());
        let module = self.setup.site.module;
        let place = || match self.setup.line {
            Some(line) => format!("{module}:{line}"),
            None => format!("the layer for {module}"),
        };
        let trial = self.call.running.trial.started();
        let trial = trial.of(&self.call.driver(self.setup.guards()), place);
        let Source::Backoff(delays) = &self.setup.source else { return trial };
        trial.backoff(self.backoff.get_or_insert_with(|| delays().backoff()))
    }

    /// Takes the settings, if it has not since it started afresh.
    fn start(&mut self) {
        self.call.site = Cow::Owned(self.setup.site);
        if !mem::replace(&mut self.has_started, true) {
            held_back::tell(None);
            match &self.setup.source {
                Source::Policy(policy) => _ = self.call.policy(policy),
                Source::Profile(profile) => _ = self.call.profile(profile),
                Source::Backoff(_) => {}
            }
        }
    }

    /// Asks the deadline and the breaker about an attempt that the loop runs by itself.
    fn announce(&mut self) -> Option<Refusal> {
        self.start();
        // An earlier attempt may never have ended. If that was the breaker's probe, it would keep
        // this attempt from running.
        self.call.give_up_permits();
        self.call.renew_limits();
        self.call.ask_breaker(self.setup.guards());
        self.call.running.has_waited = true;
        self.latest = Latest::Admitted(Ending::Failed);
        self.call.running.refusal.take()
    }

    /// What is known of the attempt that has just ended. If it ran unannounced, the breaker is asked now.
    fn ended(&mut self) -> Verdict {
        self.start();
        if let Latest::Unannounced = self.latest {
            self.announce();
        }
        match mem::replace(&mut self.latest, Latest::Unannounced) {
            Latest::Admitted(ending) => Verdict::new(ending),
            _ => Verdict { has_progressed: true, ..Verdict::new(Ending::Failed) },
        }
    }

    /// Counts and reports a failure of this class, and gives the wait before the next attempt.
    ///
    /// # Errors
    ///
    /// The reason to stop. The count stays as it is until [`succeeded`](Self::succeeded) or
    /// [`reset`](Self::reset).
    pub fn failed(&mut self, class: ErrorClass, error: impl Display) -> Result<Wait, StopReason> {
        self.fail(Some(class), true, Text::Display(&error, None))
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
        self.fail(chain_class(Some(error)), true, Text::Display(&error, error.source()))
    }

    /// `is_allowed` is false for a request that may not be sent again.
    pub(crate) fn fail(
        &mut self,
        class: Option<ErrorClass>,
        is_allowed: bool,
        error: Text<'_>,
    ) -> Result<Wait, StopReason> {
        let is_allowed = (!is_allowed).then_some(false);
        let mut verdict = Verdict { class, is_allowed, ..self.ended() };
        verdict.heard = self.call.running.end();
        // `no_more_retries` stops a layer, but a loop of the user's own goes on.
        verdict.heard.stopped_by.take_if(|_| self.setup.line.is_some());
        self.call.name.get_or_insert_with(|| self.setup.label().into());
        // The loop may await its waits or block on them, so the clock runs both ways.
        if self.call.policy.max_elapsed.is_some() || matches!(self.setup.source, Source::Profile(_))
        {
            self.call.clock.start();
            self.call.clock.start_real();
        }
        let mut driver = self.call.driver(self.setup.guards());
        if let Source::Backoff(delays) = &self.setup.source
            && driver.run_to(Step::Backoff, &mut verdict, error) == Step::Backoff
        {
            self.backoff.get_or_insert_with(|| delays().backoff()).follow(&mut verdict);
        }
        driver.run_to(Step::Wait, &mut verdict, error);
        verdict.stop.map_or(Ok(()), Err)?;
        self.call.keep_for_the_log(self.setup.guards(), error);
        let wait = Wait(verdict.retry.delay);
        self.call.clock.before(&wait);
        Ok(wait)
    }

    /// Reports a recovery if there were retries, refills the budget, and starts afresh.
    pub fn succeeded(&mut self) {
        let verdict = self.ended();
        if self.call.tally.has_retried() {
            self.call.name.get_or_insert_with(|| self.setup.label().into());
        }
        if !verdict.has_progressed {
            self.call.succeeded(self.setup.guards());
        }
        self.reset();
    }

    /// [`succeeded`](Self::succeeded), for an attempt that has gained ground and goes on, such as a
    /// connection that has brought data. If it fails later, that is no failure for the breaker, and
    /// its retry takes no token from the budget.
    ///
    /// ```
    /// # use retry_runtime::{ErrorClass, Retries, RetryBudget, RetryPolicy};
    /// static BUDGET: RetryBudget = RetryBudget::new(20, 0.1);
    /// let mut retries = Retries::new(RetryPolicy::lambda()).with_budget(&BUDGET);
    /// retries.progressed();
    /// retries.failed(ErrorClass::Transient, "reset").unwrap();
    /// assert_eq!(BUDGET.available(), 20);
    /// ```
    pub fn progressed(&mut self) {
        self.succeeded();
        self.latest = Latest::Progressed;
    }

    /// Starts the count, the backoff and the time afresh, and reports nothing.
    pub fn reset(&mut self) {
        let running = mem::take(&mut self.call.running);
        (self.call, self.has_started, self.backoff) = (Guarded::new(&UNLIMITED), false, None);
        // An attempt that has begun still answers to the breaker.
        if let Latest::Admitted(..) = self.latest {
            self.call.running.permits = running.permits;
        }
    }

    /// The retries that it has allowed since it started afresh. Under
    /// [`RetryPolicy::lambda`](crate::RetryPolicy::lambda) it counts both lanes.
    #[must_use]
    pub fn retry_count(&self) -> u32 {
        self.call.tally.counts().total()
    }
}

impl fmt::Debug for Retries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let policy = match &self.setup.source {
            Source::Policy(policy) => *policy,
            Source::Profile(profile) if !self.has_started => profile.policy(),
            _ => *self.call.policy,
        };
        f.debug_struct("Retries")
            .field("name", &self.setup.label())
            .field("policy", &policy)
            .field("retry_count", &self.retry_count())
            .finish_non_exhaustive()
    }
}
