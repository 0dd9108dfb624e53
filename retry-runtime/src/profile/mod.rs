//! One value that says how to call one service: settings, which can be replaced, and guards, which last.

pub(crate) mod health;
mod keyed;
pub(crate) mod settings;

use crate::guard::Guards;
use crate::guard::breaker::{CircuitBreaker, Followers};
use crate::guard::budget::RetryBudget;
use crate::guard::limiter::Limiter;
use crate::policy::interval::LONGEST;
use crate::policy::{Jitter, RetryPolicy};
use crate::report::name::{Name, ProfileName};
use crate::scope::frame::Key;
use health::ProfileHealth;
use keyed::Keyed;
use settings::{Current, ReloadError, Settings, Version};
use std::borrow::Cow;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{fmt, mem};

pub(crate) const MOST_KEYS: usize = 10_000;

/// How to call one service: a policy, time limits, a budget, a breaker and a limiter. Any number of
/// functions, blocks and layers share it, through the option `profile`.
///
/// Keep it in a `static`, a field or an `Arc`. It is for async code, whose error converts from
/// [`TimedOut`](crate::TimedOut) and [`CircuitOpen`](crate::CircuitOpen). Calls through one profile
/// that are inside each other share their count of retries.
///
/// ```
/// use retry_runtime::{CircuitBreaker, Limiter, RetryBudget, RetryPolicy, RetryProfile, retry};
/// use std::{io, time::Duration};
///
/// static ORDERS: RetryProfile = RetryProfile::new("orders", RetryPolicy::fixed_delay(2, Duration::from_secs(1)))
///     .with_timeout(Duration::from_secs(2))
///     .with_deadline(Duration::from_secs(10))
///     .with_budget(RetryBudget::new(20, 0.1))
///     .with_breaker(CircuitBreaker::new())
///     .with_limiter(Limiter::new());
///
/// #[retry(profile = ORDERS)]
/// async fn hang() -> io::Result<()> { std::future::pending().await }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// assert_eq!(hang().await.unwrap_err().kind(), io::ErrorKind::TimedOut);
/// assert_eq!(ORDERS.budget().unwrap().available(), 18);
/// # }
/// ```
#[must_use]
pub struct RetryProfile {
    name: ProfileName,
    settings: Current,
    budget: Option<RetryBudget>,
    breaker: Option<CircuitBreaker>,
    limiter: Option<Limiter>,
    /// Copies of a name that was made at run time, for a breaker and a limiter that are yet to come.
    spare_names: [Name; 2],
    /// Stands for the calls through this profile and through its keys.
    family: OnceLock<Key>,
    /// Made for the first key.
    keyed: OnceLock<Arc<Keyed<Self>>>,
}

impl RetryProfile {
    /// A profile with only a policy. The name is for events and metrics. Its breaker and its limiter
    /// take it too, unless they have their own.
    pub const fn new(name: &'static str, policy: RetryPolicy) -> Self {
        Self {
            name: ProfileName::new(Cow::Borrowed(name)),
            settings: Current::new(Settings {
                policy,
                timeout: Duration::MAX,
                deadline: Duration::MAX,
                most_keys: MOST_KEYS,
            }),
            budget: None,
            breaker: None,
            limiter: None,
            spare_names: [Name::of_caller(), Name::of_caller()],
            family: OnceLock::new(),
            keyed: OnceLock::new(),
        }
    }

    /// A profile that suits most services.
    ///
    /// | part | setting |
    /// |---|---|
    /// | policy | 6 retries, doubling from 500 ms to 10 s, with equal jitter |
    /// | time limits | 30 s for an attempt, and 2 minutes for a call |
    /// | limiter | one that learns the rate |
    /// | breaker | one that opens [as usual](CircuitBreaker), but only once the failures in a row have lasted 10 s |
    ///
    /// It has no budget, which would fail most calls in a short outage that their retries outlast.
    ///
    /// ```
    /// # use {retry_runtime::RetryProfile, std::time::Duration};
    /// static SHOP: RetryProfile = RetryProfile::standard("shop").with_timeout(Duration::from_secs(5));
    ///
    /// assert!(SHOP.health().is_available());
    /// ```
    pub const fn standard(name: &'static str) -> Self {
        let (first, longest) = (Duration::from_millis(500), Duration::from_secs(10));
        let policy = RetryPolicy::exponential_backoff(6, first, longest);
        Self::new(name, policy.with_multiplier(2.0).with_jitter(Jitter::Equal))
            .with_timeout(Duration::from_secs(30))
            .with_deadline(Duration::from_secs(120))
            .with_limiter(Limiter::new())
            .with_breaker(CircuitBreaker::new().with_minimum_duration(Duration::from_secs(10)))
    }

    /// Replaces the name by one that is made at run time, also in its breaker and its limiter.
    pub fn with_owned_name(mut self, name: impl Into<String>) -> Self {
        self.name = ProfileName::new(Cow::Owned(name.into()));
        let [for_breaker, for_limiter] = &mut self.spare_names;
        self.breaker
            .as_mut()
            .map_or(for_breaker, |it| &mut it.name)
            .set_owned(self.name.text.to_string());
        self.limiter
            .as_mut()
            .map_or(for_limiter, |it| &mut it.name)
            .set_owned(self.name.text.to_string());
        self
    }

    /// Replaces the policy, as of the [standard](Self::standard) profile.
    #[track_caller]
    pub const fn with_policy(mut self, policy: RetryPolicy) -> Self {
        self.settings.first_mut().policy = policy;
        self
    }

    /// Limits each attempt, as the option `timeout` does. Over 365 days is no limit.
    #[track_caller]
    pub const fn with_timeout(mut self, timeout: Duration) -> Self {
        self.settings.first_mut().timeout = limit(timeout);
        self
    }

    /// Limits each call with all its waits, as the option `deadline` does. Over 365 days is no limit.
    #[track_caller]
    pub const fn with_deadline(mut self, deadline: Duration) -> Self {
        self.settings.first_mut().deadline = limit(deadline);
        self
    }

    /// Makes the retries of all its calls spend from this budget.
    pub const fn with_budget(mut self, budget: RetryBudget) -> Self {
        self.budget = Some(budget);
        self
    }

    /// Puts all its calls under this breaker.
    pub const fn with_breaker(mut self, mut breaker: CircuitBreaker) -> Self {
        let copy = match &mut self.breaker {
            Some(earlier) => &mut earlier.name,
            None => &mut self.spare_names[0],
        };
        breaker.name.inherit(&self.name, copy);
        // A `const fn` cannot drop the one that this replaces.
        mem::forget(self.breaker.replace(breaker));
        self
    }

    /// Puts all its calls under this limiter.
    pub const fn with_limiter(mut self, mut limiter: Limiter) -> Self {
        let copy = match &mut self.limiter {
            Some(earlier) => &mut earlier.name,
            None => &mut self.spare_names[1],
        };
        limiter.name.inherit(&self.name, copy);
        mem::forget(self.limiter.replace(limiter));
        self
    }

    /// Sets how many keys [`for_key`](Self::for_key) remembers. The default is 10,000.
    ///
    /// # Panics
    ///
    /// If `keys` is 0. In a `static` that is a compile error.
    #[track_caller]
    pub const fn with_max_keys(mut self, keys: usize) -> Self {
        assert!(keys > 0, "the most keys must be at least 1, such as 10_000");
        self.settings.first_mut().most_keys = keys;
        self
    }

    /// The same settings, with a budget, a breaker and a limiter for this key alone, such as a host.
    /// [`hold_open`](CircuitBreaker::hold_open) and `reset` on this profile's own breaker reach each key.
    ///
    /// When there are too many keys, the idlest are forgotten, and those whose breaker has lately opened last.
    /// One that is in use never is. Only a key's hash is kept, and events and metrics do not show it.
    ///
    /// ```
    /// # use retry_runtime::{CircuitBreaker, CircuitState, RetryPolicy, RetryProfile};
    /// static CRAWLER: RetryProfile = RetryProfile::new("crawler", RetryPolicy::lambda()).with_breaker(CircuitBreaker::new());
    ///
    /// CRAWLER.for_key("a.example").breaker().unwrap().hold_open();
    /// assert_eq!(CRAWLER.for_key("a.example").breaker().unwrap().state(), CircuitState::Open);
    /// assert_eq!(CRAWLER.for_key("b.example").breaker().unwrap().state(), CircuitState::Closed);
    /// ```
    #[must_use]
    pub fn for_key(&self, key: impl Hash) -> Arc<Self> {
        let fresh = || Self {
            name: self.name.clone(),
            settings: Current::new(self.settings()),
            budget: self.budget.as_ref().map(RetryBudget::fresh),
            breaker: self.breaker.as_ref().map(CircuitBreaker::fresh),
            limiter: self.limiter.as_ref().map(Limiter::fresh),
            spare_names: [Name::of_caller(), Name::of_caller()],
            family: self.family().into(),
            keyed: OnceLock::new(),
        };
        let keyed = self.keyed.get_or_init(|| {
            let keyed = Arc::new(Keyed::new());
            self.breaker().inspect(|breaker| breaker.lead(Arc::clone(&keyed) as _));
            keyed
        });
        let is_precious =
            |profile: &Self| profile.breaker().is_some_and(CircuitBreaker::has_tripped_lately);
        keyed.get(key, self.read(|settings| settings.most_keys), fresh, is_precious)
    }

    /// Takes the settings of `newer`, here and for each key: its policy, its time limits, and the
    /// settings of its guards. Calls that have begun keep their policy and their time limits.
    ///
    /// The name stays, and so does what the guards know: an open or held breaker, the budget's tokens,
    /// and the limiter's pace and line.
    ///
    /// ```
    /// # use retry_runtime::{CircuitBreaker, CircuitState, RetryPolicy, RetryProfile};
    /// # use std::time::Duration;
    /// const fn orders(retries: i64) -> RetryProfile {
    ///     RetryProfile::new("orders", RetryPolicy::fixed_delay(retries, Duration::from_secs(1)))
    ///         .with_breaker(CircuitBreaker::new())
    /// }
    /// static ORDERS: RetryProfile = orders(4);
    ///
    /// ORDERS.breaker().unwrap().hold_open();
    /// ORDERS.reload(orders(9))?;
    /// assert_eq!(ORDERS.policy().max_retry_count(), Some(9));
    /// assert_eq!(ORDERS.breaker().unwrap().state(), CircuitState::Open);
    /// # Ok::<(), retry_runtime::ReloadError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If one of the two has a budget, a breaker or a limiter and the other has not. Nothing changes then.
    #[expect(
        clippy::needless_pass_by_value,
        reason = "calls through `newer` would share nothing with this one"
    )]
    pub fn reload(&self, newer: Self) -> Result<(), ReloadError> {
        /// Two reloads at once must not leave the guards of one beside the policy of the other.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

        let has = |it: &Self| [it.budget.is_some(), it.breaker.is_some(), it.limiter.is_some()];
        let guards = ["budget", "breaker", "limiter"].into_iter().zip(has(self)).zip(has(&newer));
        if let Some(((guard, _), is_added)) = guards.into_iter().find(|((_, old), new)| old != new)
        {
            return Err(ReloadError { guard, is_added });
        }
        let _lock = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        self.take_from(&newer, Version::next());
        Ok(())
    }

    /// The keys come last. One that is made meanwhile is then either new enough, or visited.
    fn take_from(&self, newer: &Self, version: Version) {
        self.settings.replace(newer.settings(), version);
        self.budget().zip(newer.budget()).inspect(|(own, newer)| own.reload(newer));
        self.breaker().zip(newer.breaker()).inspect(|(own, newer)| own.reload(newer));
        self.limiter().zip(newer.limiter()).inspect(|(own, newer)| own.reload(newer));
        self.keyed.get().inspect(|keyed| keyed.each(|of_key| of_key.take_from(newer, version)));
    }

    /// What its guards know now, for a health endpoint or a dashboard. Each key has a health of its own.
    ///
    /// ```
    /// # use retry_runtime::{CircuitState, RetryProfile};
    /// static SHOP: RetryProfile = RetryProfile::standard("shop");
    ///
    /// SHOP.breaker().unwrap().hold_open();
    /// let health = SHOP.health();
    /// assert!(!health.is_available());
    /// assert_eq!((health.breaker, health.waiting), (Some(CircuitState::Open), Some(0)));
    /// ```
    #[must_use]
    pub fn health(&self) -> ProfileHealth {
        let (waiting, running) = self.limiter().map(Limiter::waiting_and_running).unzip();
        ProfileHealth {
            breaker: self.breaker().map(CircuitBreaker::state),
            time_to_probe: self.breaker().and_then(CircuitBreaker::time_to_probe),
            tokens: self.budget().map(RetryBudget::available),
            rate: self.limiter().and_then(Limiter::rate),
            waiting,
            running,
        }
    }

    /// Its name.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name.text
    }

    /// Its policy, as it is now.
    #[inline]
    pub fn policy(&self) -> RetryPolicy {
        self.read(|settings| settings.policy)
    }

    /// Its budget, if it has one.
    #[inline]
    #[must_use]
    pub const fn budget(&self) -> Option<&RetryBudget> {
        self.budget.as_ref()
    }

    /// Its breaker, if it has one.
    #[inline]
    #[must_use]
    pub const fn breaker(&self) -> Option<&CircuitBreaker> {
        self.breaker.as_ref()
    }

    /// Its limiter, if it has one.
    #[inline]
    #[must_use]
    pub const fn limiter(&self) -> Option<&Limiter> {
        self.limiter.as_ref()
    }

    #[inline]
    pub(crate) fn read<R>(&self, read: impl FnOnce(&Settings) -> R) -> R {
        self.settings.read(read)
    }

    pub(crate) fn settings(&self) -> Settings {
        self.read(|settings| *settings)
    }

    #[inline]
    pub(crate) fn family(&self) -> Key {
        *self.family.get_or_init(Key::unique)
    }

    /// For generated code.
    #[doc(hidden)]
    #[inline]
    pub fn guards(&self) -> Guards<'_> {
        let (budget, breaker, limiter) = (self.budget(), self.breaker(), self.limiter());
        Guards { budget, breaker, limiter, profile: Some(&self.name) }
    }
}

impl Followers for Keyed<RetryProfile> {
    fn each(&self, visit: &dyn Fn(&CircuitBreaker)) {
        self.each(|profile| profile.breaker().into_iter().for_each(visit));
    }
}

const fn limit(length: Duration) -> Duration {
    if LONGEST.checked_sub(length).is_some() { length } else { Duration::MAX }
}

impl fmt::Debug for RetryProfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { policy, timeout, deadline, .. } = self.settings();
        let limit = |length| (length != Duration::MAX).then_some(length);
        f.debug_struct("RetryProfile")
            .field("name", &self.name())
            .field("policy", &policy)
            .field("timeout", &limit(timeout))
            .field("deadline", &limit(deadline))
            .field("budget", &self.budget)
            .field("breaker", &self.breaker)
            .field("limiter", &self.limiter)
            .finish_non_exhaustive()
    }
}
