//! What a call is told: its policy, and the shared things that it uses.

use super::nest::{Declaration, Keys};
use crate::guard::breaker::CircuitBreaker;
use crate::guard::budget::RetryBudget;
use crate::guard::limiter::Limiter;
use crate::notes::Key;
use crate::policy::RetryPolicy;
use crate::profile::RetryProfile;
use crate::report::level::LogLevel;
use crate::report::site::{Place, Site};
use std::time::Duration;

/// The part of a plan that is known at compile time. Generated code keeps it in a constant.
pub struct Declared {
    pub policy: RetryPolicy,
    pub(crate) site: Site<'static>,
}

impl Declared {
    /// Stands in for a policy that is chosen at run time.
    pub const NO_POLICY: RetryPolicy = RetryPolicy::fixed_delay(0, Duration::ZERO);

    /// The policy under the option `backoff`, whose iterator has the count and the delays.
    pub const UNLIMITED: RetryPolicy = RetryPolicy::fixed_delay(-1, Duration::ZERO);

    /// `item` gives the `type_name` of an item that is declared inside the function.
    pub const fn new(
        policy: RetryPolicy,
        module: &'static str,
        function: &'static str,
        item: fn() -> &'static str,
    ) -> Self {
        let (place, level) = (Place::Item(item), LogLevel::Error);
        Self { policy, site: Site { module, function, place, name: None, profile: None, level } }
    }

    pub const fn level(mut self, level: LogLevel) -> Self {
        self.site.level = level;
        self
    }

    #[inline]
    pub fn plan(&self) -> Plan<'_> {
        Plan::new(&self.policy, &self.site)
    }
}

/// A call's settings. A plan is made anew for each use, so it may borrow what an attempt changes,
/// and it takes no room in a waiting call.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub(crate) site: &'a Site<'a>,
    /// These two replace those of the site. A success that reports nothing then need not copy it.
    pub(crate) name: Option<&'a str>,
    pub(crate) owner: Option<fn() -> &'static str>,
    pub(crate) policy: &'a RetryPolicy,
    pub(crate) budget: Option<&'a RetryBudget>,
    pub(crate) breaker: Option<&'a CircuitBreaker>,
    pub(crate) limiter: Option<&'a Limiter>,
    pub(crate) profile: Option<&'a RetryProfile>,
    /// `Duration::MAX` stands for none.
    pub(crate) timeout: Duration,
    pub(crate) keys: Keys,
}

impl<'a> From<&'a Declared> for Plan<'a> {
    #[inline]
    fn from(declared: &'a Declared) -> Self {
        declared.plan()
    }
}

impl<'a> Plan<'a> {
    #[inline]
    pub(crate) fn new(policy: &'a RetryPolicy, site: &'a Site<'a>) -> Self {
        Self {
            site,
            name: None,
            owner: None,
            policy,
            budget: None,
            breaker: None,
            limiter: None,
            profile: None,
            timeout: Duration::MAX,
            keys: Keys::default(),
        }
    }

    #[inline]
    pub(crate) fn site(&self) -> Site<'a> {
        self.site.with(self.name, self.owner, self.profile.map(RetryProfile::name))
    }

    #[inline]
    pub fn policy(self, policy: &'a RetryPolicy) -> Self {
        Self { policy, ..self }
    }

    #[inline]
    pub fn budget(self, budget: &'a RetryBudget) -> Self {
        Self { budget: Some(budget), ..self }
    }

    #[inline]
    pub fn breaker(self, breaker: &'a CircuitBreaker) -> Self {
        Self { breaker: Some(breaker), ..self }
    }

    #[inline]
    pub fn limiter(self, limiter: &'a Limiter) -> Self {
        Self { limiter: Some(limiter), ..self }
    }

    /// Takes all of a profile's settings but its policy. An option that follows replaces one.
    #[inline]
    pub fn profile(self, profile: &'a RetryProfile) -> Self {
        Self {
            budget: profile.budget(),
            breaker: profile.breaker(),
            limiter: profile.limiter(),
            profile: Some(profile),
            timeout: profile.timeout,
            // The profile's own address may be that of its breaker too.
            keys: [Key::of(profile.policy()), self.keys[0]],
            ..self
        }
    }

    #[inline]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    #[inline]
    pub fn name(self, name: &'a str) -> Self {
        Self { name: Some(name), ..self }
    }

    /// Names the block or the function, if it may be inside itself.
    #[inline]
    pub fn declared_by(self, declaration: &'static Declaration) -> Self {
        Self { keys: [Key::of(declaration), self.keys[0]], ..self }
    }

    /// Names the type of a method, which a constant cannot.
    #[inline]
    pub fn method_of<T: ?Sized>(self) -> Self {
        Self { owner: Some(std::any::type_name::<T>), ..self }
    }
}
