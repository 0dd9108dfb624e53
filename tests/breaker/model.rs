//! The breaker beside a model that keeps every outcome, under random histories.

use proptest::prelude::*;
use retry_runtime::{CircuitBreaker, CircuitState, ErrorClass, Retries, RetryPolicy};
use std::sync::Arc;
use std::time::Duration;

const BREAK: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Success,
    Permanent,
    Failure,
    Dropped,
}

#[derive(Clone, Debug)]
enum Action {
    Begin,
    /// Ends one of the running attempts.
    Finish(usize, End),
    /// Begins and ends this many attempts.
    Run(usize, End),
    Pass(u64),
    HoldOpen,
    Reset,
}

#[derive(Default)]
struct Model {
    percent: Option<usize>,
    minimum: usize,
    duration: u64,
    now: u64,
    /// Whether each attempt since it closed has failed.
    outcomes: Vec<bool>,
    /// When each of the failures in a row came.
    in_a_row: Vec<u64>,
    open_until: Option<u64>,
    /// The latest probe that still runs, and when it began.
    probe: Option<(u32, u64)>,
    begun: u32,
    /// Attempts up to this one began before the last change.
    stale: u32,
}

impl Model {
    fn state(&self) -> CircuitState {
        match self.open_until {
            None => CircuitState::Closed,
            Some(end) if self.now < end => CircuitState::Open,
            Some(_) => CircuitState::HalfOpen,
        }
    }

    fn change(&mut self, open_until: Option<u64>) {
        (self.open_until, self.probe, self.stale) = (open_until, None, self.begun);
        self.outcomes.clear();
        self.in_a_row.clear();
    }

    fn begin(&mut self) -> Option<u32> {
        self.begun += 1;
        match self.state() {
            CircuitState::Closed => {}
            CircuitState::HalfOpen if self.probe.is_none_or(|(_, at)| self.now >= at + BREAK) => {
                self.probe = Some((self.begun, self.now));
            }
            _ => return None,
        }
        Some(self.begun)
    }

    fn finish(&mut self, attempt: u32, end: End) {
        let is_probe = self.probe.take_if(|(probe, _)| *probe == attempt).is_some();
        if attempt <= self.stale || end == End::Dropped {
            return;
        }
        let (failed, is_closed) = (end == End::Failure, self.open_until.is_none());
        self.outcomes.push(failed);
        let judged = self.outcomes.len().min(self.minimum.max(100));
        let failures = self.outcomes.iter().rev().take(judged).filter(|failed| **failed).count();
        if failed {
            if self.in_a_row.last().is_some_and(|last| self.now - last > 60) {
                self.in_a_row.fill(self.now);
            }
            self.in_a_row.push(self.now);
        } else {
            self.in_a_row.clear();
        }
        let enough = if self.percent.is_some() { judged } else { self.in_a_row.len() };
        let is_too_many = enough >= self.minimum
            && 100 * failures >= self.percent.unwrap_or(50) * judged
            && self.in_a_row.first().is_some_and(|first| self.now - first >= self.duration);
        if failed && (is_probe || is_closed && is_too_many) {
            self.change(Some(self.now + BREAK));
        } else if !failed && !is_closed {
            self.change(None);
        }
    }
}

struct Pair {
    model: Model,
    fresh: Retries,
    running: Vec<(u32, Retries)>,
}

impl Pair {
    fn begin(&mut self) -> bool {
        let (mut retries, attempt) = (self.fresh.clone(), self.model.begin());
        assert_eq!(retries.begin().is_ok(), attempt.is_some());
        self.running.extend(attempt.map(|attempt| (attempt, retries)));
        attempt.is_some()
    }

    fn finish(&mut self, index: usize, end: End) {
        let (attempt, mut retries) = self.running.remove(index);
        self.model.finish(attempt, end);
        match end {
            End::Success => retries.succeeded(),
            End::Permanent => drop(retries.failed(ErrorClass::Permanent, "missing")),
            End::Failure => drop(retries.failed(ErrorClass::Transient, "down")),
            End::Dropped => {}
        }
    }
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn compare(percent: Option<u8>, minimum: u8, duration: u64, actions: Vec<Action>) {
    let mut breaker = CircuitBreaker::new()
        .with_minimum_attempts(minimum.into())
        .with_minimum_duration(Duration::from_secs(duration))
        .with_break_duration(Duration::from_secs(BREAK));
    if let Some(percent) = percent {
        breaker = breaker.with_failure_ratio(f64::from(percent) / 100.0);
    }
    let breaker = Arc::new(breaker);
    let mut pair = Pair {
        model: Model {
            percent: percent.map(usize::from),
            minimum: minimum.into(),
            duration,
            ..Model::default()
        },
        fresh: Retries::new(RetryPolicy::lambda()).with_name("").with_breaker(Arc::clone(&breaker)),
        running: Vec::new(),
    };
    for action in actions {
        match action {
            Action::Begin => drop(pair.begin()),
            Action::Finish(_, _) if pair.running.is_empty() => {}
            Action::Finish(index, end) => pair.finish(index % pair.running.len(), end),
            Action::Run(count, end) => {
                for _ in 0..count {
                    if pair.begin() {
                        pair.finish(pair.running.len() - 1, end);
                    }
                }
            }
            Action::Pass(seconds) => {
                pair.model.now += seconds;
                tokio::time::advance(Duration::from_secs(seconds)).await;
            }
            Action::HoldOpen => {
                pair.model.change(Some(u64::MAX));
                breaker.hold_open();
            }
            Action::Reset => {
                pair.model.change(None);
                breaker.reset();
            }
        }
        // Asking can end a break, so it is not done after `Pass`: a call must end it by itself.
        if !matches!(action, Action::Pass(_)) {
            assert_eq!(breaker.state(), pair.model.state());
        }
    }
}

fn action() -> impl Strategy<Value = Action> {
    use End::{Dropped, Failure, Permanent, Success};
    let end = || prop::sample::select(&[Success, Permanent, Failure, Failure, Dropped][..]);
    prop_oneof![
        20 => Just(Action::Begin),
        20 => (0..8_usize, end()).prop_map(|(index, end)| Action::Finish(index, end)),
        15 => (prop_oneof![1..20_usize, 1..160_usize], end()).prop_map(|(count, end)| Action::Run(count, end)),
        15 => (1..=BREAK).prop_map(Action::Pass),
        1 => Just(Action::HoldOpen),
        2 => Just(Action::Reset),
    ]
}

proptest! {
    #![proptest_config(testkit::properties::seeded(400))]

    #[test]
    fn admits_and_changes_as_the_model_does(
        percent in prop::option::of(1..=100_u8),
        minimum in prop_oneof![1..10_u8, 1..150_u8],
        duration in prop_oneof![Just(0), 1..15_u64],
        actions in prop::collection::vec(action(), 0..120),
    ) {
        compare(percent, minimum, duration, actions);
    }
}
