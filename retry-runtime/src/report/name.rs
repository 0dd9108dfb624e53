//! What events and metrics call a breaker or a limiter.

use std::borrow::Cow;
use std::panic::Location;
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

    pub(crate) const fn is_given(&self) -> bool {
        self.given.is_some()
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
