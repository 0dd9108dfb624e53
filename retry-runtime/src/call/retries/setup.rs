//! The ways to make a `Retries`.

use super::{Latest, Retries, UNLIMITED};
use crate::call::guarded::Guarded;
use crate::guard::Guards;
use crate::guard::breaker::CircuitBreaker;
use crate::guard::budget::RetryBudget;
use crate::policy::RetryPolicy;
use crate::profile::RetryProfile;
use crate::report::level::LogLevel;
use crate::report::site::{Place, Site};
use std::borrow::Cow;
use std::ops::Deref;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

/// A `&'static T` or an `Arc<T>`.
pub(crate) type Shared<T> = Arc<dyn Deref<Target = T> + Send + Sync>;

/// What stays when it starts afresh.
#[derive(Clone)]
pub(super) struct Setup {
    pub source: Source,
    budget: Option<Shared<RetryBudget>>,
    breaker: Option<Shared<CircuitBreaker>>,
    pub name: Option<Cow<'static, str>>,
    pub site: Site,
    /// The line that made it. A layer has none.
    pub line: Option<u32>,
}

#[derive(Clone)]
pub(super) enum Source {
    Policy(RetryPolicy),
    Backoff(Arc<dyn Fn() -> Delays + Send + Sync>),
    Profile(Shared<RetryProfile>),
}

pub(super) type Delays = Box<dyn Iterator<Item = Duration> + Send + Sync>;

impl Retries {
    /// Retries under `policy`. Without a [name](Self::with_name), events and metrics give the file
    /// and line of this call.
    #[track_caller]
    pub fn new(policy: RetryPolicy) -> Self {
        Self::of(Source::Policy(policy))
    }

    #[track_caller]
    pub(super) fn of(source: Source) -> Self {
        let (module, line) = (Location::caller().file(), Some(Location::caller().line()));
        let site = Site { module, function: "", place: Place::Unknown, level: LogLevel::Error };
        let setup = Setup { source, budget: None, breaker: None, name: None, site, line };
        Self {
            setup,
            call: Guarded::new(&UNLIMITED),
            has_started: false,
            latest: Latest::Unannounced,
            backoff: None,
        }
    }

    /// Retries under `profile`, which is a `&'static RetryProfile` or in an `Arc`. Run each attempt
    /// with [`attempt`](Self::attempt), so that the timeout and the limiter hold too.
    ///
    /// The deadline covers one spell of failures. It takes the profile's settings when it is first
    /// used, and again each time after it has started afresh.
    #[track_caller]
    pub fn from_profile(
        profile: impl Deref<Target = RetryProfile> + Send + Sync + 'static,
    ) -> Self {
        Self::of(Source::Profile(Arc::new(profile)))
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
        Self::of(Source::Backoff(Arc::new(move || Box::new(delays().into_iter()))))
    }

    /// Sets the field and the label `function` of its events and metrics.
    pub fn with_name(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        (self.setup.name, self.call.name) = (Some(name.into()), None);
        self
    }

    /// Sets the highest level of its events. Metrics are not affected.
    pub fn with_level(mut self, level: LogLevel) -> Self {
        self.setup.site.level = level;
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
        self.setup.budget = Some(Arc::new(budget));
        self
    }

    /// Puts the attempts under `breaker`, which is a `&'static CircuitBreaker` or in an `Arc`. Call
    /// [`begin`](Self::begin) ahead of each one.
    pub fn with_breaker(
        mut self,
        breaker: impl Deref<Target = CircuitBreaker> + Send + Sync + 'static,
    ) -> Self {
        self.setup.breaker = Some(Arc::new(breaker));
        self
    }
}

impl Setup {
    pub(super) fn label(&self) -> Cow<'static, str> {
        match (&self.name, self.line, &self.source) {
            (Some(name), ..) => name.clone(),
            (None, None, Source::Profile(profile)) => profile.name().to_owned().into(),
            (None, line, _) => format!("{}:{}", self.site.module, line.unwrap_or_default()).into(),
        }
    }

    /// A budget or a breaker of its own replaces the profile's.
    pub(super) fn guards(&self) -> Guards<'_> {
        let mut guards = match &self.source {
            Source::Profile(profile) => profile.guards(),
            _ => Guards::NONE,
        };
        guards.budget = self.budget.as_deref().map(Deref::deref).or(guards.budget);
        guards.breaker = self.breaker.as_deref().map(Deref::deref).or(guards.breaker);
        guards
    }
}
