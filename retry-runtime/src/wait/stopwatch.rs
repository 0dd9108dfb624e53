//! The time since a call began.

#![allow(missing_docs, clippy::must_use_candidate, reason = "only `__private` exports this")]

use crate::policy::RetryPolicy;
use std::time::{Duration, Instant};

/// It reads the clock only for a policy with a time limit. A blocking call sleeps in real time, so
/// it must not read a paused tokio clock.
pub struct Stopwatch<const ASYNC: bool>(Option<Instant>);

impl<const ASYNC: bool> Stopwatch<ASYNC> {
    #[inline]
    pub fn start_for(policy: &RetryPolicy) -> Self {
        Self(policy.max_elapsed.map(|_| Self::now()))
    }

    pub fn elapsed(&self) -> Duration {
        self.0.map_or(Duration::ZERO, |start| Self::now().duration_since(start))
    }

    fn now() -> Instant {
        if ASYNC { tokio::time::Instant::now().into_std() } else { Instant::now() }
    }
}
