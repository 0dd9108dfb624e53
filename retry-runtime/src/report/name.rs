//! What events and metrics call a profile, a breaker or a limiter.

#[cfg(feature = "metrics")]
use super::metric;
use crate::policy::reason::StopReason;
use std::borrow::Cow;
use std::panic::Location;
use std::time::Duration;
use std::{fmt, mem};

/// The name that was given, or else the place where its owner was made.
#[derive(Clone)]
pub(crate) struct Name {
    given: Option<Cow<'static, str>>,
    made_at: &'static Location<'static>,
}

impl Name {
    #[track_caller]
    pub(crate) const fn of_caller() -> Self {
        Self { given: None, made_at: Location::caller() }
    }

    /// Takes the name of its `profile`, unless it has its own. A `const fn` cannot copy a name that was
    /// made at run time, so that one is taken from `copy`.
    pub(crate) const fn inherit(&mut self, profile: &ProfileName, copy: &mut Self) {
        match (&self.given, &profile.text) {
            (Some(_), _) => {}
            (None, Cow::Borrowed(name)) => self.set(name),
            (None, Cow::Owned(_)) => mem::swap(&mut self.given, &mut copy.given),
        }
    }

    pub(crate) const fn set(&mut self, name: &'static str) {
        // A `const fn` cannot drop the name that this one replaces.
        mem::forget(self.given.replace(Cow::Borrowed(name)));
    }

    pub(crate) fn set_owned(&mut self, name: String) {
        self.given = Some(name.into());
    }

    #[cfg(any(feature = "tracing", feature = "metrics"))]
    pub(crate) fn scrubbed(&self) -> String {
        super::scrub::scrubbed(&self.to_string())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.given {
            Some(name) => f.write_str(name),
            None => write!(f, "{}:{}", self.made_at.file(), self.made_at.line()),
        }
    }
}

/// A profile's name, under which the ends of its calls are counted.
#[derive(Clone)]
pub(crate) struct ProfileName {
    pub text: Cow<'static, str>,
    /// The metrics of a success, which must not allocate their labels anew.
    #[cfg(feature = "metrics")]
    success: std::sync::OnceLock<[metrics::Key; 2]>,
}

impl ProfileName {
    pub(crate) const fn new(text: Cow<'static, str>) -> Self {
        Self {
            text,
            #[cfg(feature = "metrics")]
            success: std::sync::OnceLock::new(),
        }
    }

    /// Reports the end of a call, which is a success unless it has a reason.
    #[inline]
    #[cfg_attr(not(feature = "metrics"), allow(unused_variables, clippy::unused_self))]
    pub(crate) fn call_ended(
        &self,
        reason: Option<StopReason>,
        elapsed: impl FnOnce() -> Duration,
    ) {
        #[cfg(feature = "metrics")]
        {
            let keys = |outcome: &'static str| {
                let labels = vec![
                    metrics::Label::new("profile", super::scrub::scrubbed(&self.text)),
                    metrics::Label::new("outcome", outcome),
                ];
                [metric::CALLS.counter(labels.clone()), metric::CALL_DURATION.histogram(labels)]
            };
            let [calls, duration] = match reason {
                None => self.success.get_or_init(|| keys("success")),
                Some(reason) => &keys(reason.name()),
            };
            metric::count(calls);
            metric::record(duration, elapsed());
        }
    }
}
