//! A service whose answers are scripted.

use retry_runtime::{
    CircuitOpen, Classify, ErrorClass, RetryPolicy, RetryProfile, TimedOut, retry,
};
use std::sync::Mutex;
use std::time::Duration;
use testkit::time::secs;
use tokio::time::{Instant, sleep};

pub const POLICY: RetryPolicy = RetryPolicy::fixed_delay(3, secs(1));

#[derive(Clone, Copy, Debug, PartialEq, Classify)]
#[classify(transient)]
pub enum Fault {
    Down,
    #[classify(retry_after)]
    Busy(Option<Duration>),
    #[classify(with = Clone::clone)]
    Of(ErrorClass),
    Slow,
    Open,
}

impl From<TimedOut> for Fault {
    fn from(_: TimedOut) -> Self {
        Self::Slow
    }
}

impl From<CircuitOpen> for Fault {
    fn from(_: CircuitOpen) -> Self {
        Self::Open
    }
}

pub type Outcome = Result<(), Fault>;

pub struct Service {
    /// The last answer goes on.
    answers: Vec<Outcome>,
    latency: Duration,
    start: Instant,
    begun: Mutex<Vec<u128>>,
}

impl Service {
    pub fn new(seconds: u64, answers: &[Outcome]) -> Self {
        Self {
            answers: answers.to_vec(),
            latency: secs(seconds),
            start: Instant::now(),
            begun: Mutex::default(),
        }
    }

    /// When each request began, in milliseconds.
    pub fn begun(&self) -> Vec<u128> {
        self.begun.lock().unwrap().clone()
    }

    pub async fn request(&self) -> Outcome {
        self.begun.lock().unwrap().push(self.start.elapsed().as_millis());
        let answer = self.answers[self.begun().len().min(self.answers.len()) - 1];
        if !self.latency.is_zero() {
            sleep(self.latency).await;
        }
        answer
    }
}

/// One request under a profile.
#[retry(profile = profile)]
pub async fn call(profile: &RetryProfile, service: &Service) -> Outcome {
    service.request().await
}
