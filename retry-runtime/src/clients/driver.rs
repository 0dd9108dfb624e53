//! Drives a call through a profile, for a layer.

use crate::call::failure::{Failure, Held, Outcome};
use crate::call::parts::Using;
use crate::call::plan::Plan;
use crate::call::state::Call;
use crate::guard::breaker::admission::Admission;
use crate::guard::limiter::permit::Permit;
use crate::profile::RetryProfile;
use crate::report::level::LogLevel;
use crate::report::site::{Place, Site};
use crate::time::deadline::Deadline;
use crate::time::timeout::Limit;
use crate::{CircuitOpen, ErrorClass, TimedOut};
use std::ops::Deref;
use std::sync::Arc;

/// A `&'static RetryProfile` or an `Arc<RetryProfile>`.
pub(super) type SharedProfile = Arc<dyn Deref<Target = RetryProfile> + Send + Sync>;

pub(super) type Failed<T, E> = Failure<E, Held<T>>;

type Profiled = Call<Using<Deadline, Option<Limit>, Admission, Permit, 1>>;

pub(super) struct Driver<'a> {
    profile: &'a RetryProfile,
    site: Site<'static>,
    call: Profiled,
}

impl<'a> Driver<'a> {
    /// Events and metrics give the profile's name as the function, and `module` as the module.
    pub(super) fn start(profile: &'a RetryProfile, module: &'static str, level: LogLevel) -> Self {
        let site =
            Site { module, function: "", place: Place::Unknown, name: None, profile: None, level };
        Self { profile, site, call: Call::start(Deadline::of(profile)) }
    }

    fn planned(&mut self) -> (&mut Profiled, Plan<'_>) {
        let Self { profile, site, call } = self;
        (call, Plan::new(&profile.policy, site).profile(profile).name(profile.name()))
    }

    /// Runs one attempt. `judge` gives the class of a value that is a failure, and what to call it.
    pub(super) async fn attempt<T, E>(
        &mut self,
        body: impl Future<Output = Result<T, E>>,
        judge: impl FnOnce(&T) -> Option<(ErrorClass, Option<&'static str>)>,
        timed_out: fn(TimedOut) -> E,
        open: fn(CircuitOpen) -> E,
    ) -> Result<T, Failed<T, E>> {
        let (call, plan) = self.planned();
        call.queue(plan).await;
        call.begin(plan);
        let judged = Failure::unless_cut(call.attempt(body).await, Outcome::judge);
        let mut judged = Failure::inspect_as(judged, judge, |_| true);
        match &mut judged {
            Ok(_) => call.succeeded(plan),
            Err(failure) => {
                failure.on_timeout(timed_out);
                failure.on_open(|| open(CircuitOpen));
            }
        }
        judged
    }

    #[cfg(feature = "tower")]
    pub(super) fn retry<'f, T, E>(
        &mut self,
        failure: &'f mut Failed<T, E>,
    ) -> Option<crate::RetryEvent<'f, E>> {
        let (call, plan) = self.planned();
        call.retry(plan, failure)
    }

    /// Waits for the next attempt, and tells whether there is one.
    pub(super) async fn waits<T, E>(&mut self, failure: &mut Failed<T, E>) -> bool {
        let (call, plan) = self.planned();
        if let Some(wait) = call.next(plan, failure) {
            call.drop_if_unneeded(plan, failure);
            call.wait_and_queue(plan, wait).await;
        }
        call.resume(plan, failure).is_some()
    }
}
