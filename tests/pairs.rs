//! Every pair of options, on a `&mut self` method and on an `#[async_trait]` one.
//!
//! Each option is written so that it does nothing until its own scenario sets it off. A pair must
//! then pass both scenarios, so neither option can disable the other.

use async_trait::async_trait;
use retry_runtime::{
    CircuitBreaker, ErrorClass, Jitter, RetryBudget, StopReason, exponential_backoff_retry,
};
use std::collections::VecDeque;
use std::pin::Pin;
use std::time::Duration;
use testkit::events::Events;
use testkit::time::{secs, timed};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Fail,
    Refused,
    Fatal,
    NotYet,
    Hang,
    Panic,
    Hint,
}

/// Carries its own class, for the scenarios that have no `classify` option.
#[derive(Debug, PartialEq)]
struct Fault(Step);

impl retry_runtime::Classify for Fault {
    fn classify(&self) -> ErrorClass {
        if self.0 == Step::Hint {
            ErrorClass::RetryAfter(secs(2000))
        } else {
            ErrorClass::Transient
        }
    }
}

impl From<retry_runtime::TimedOut> for Fault {
    fn from(_: retry_runtime::TimedOut) -> Self {
        Self(Step::NotYet)
    }
}

struct Rig {
    script: VecDeque<Step>,
    runs: u32,
    notes: Vec<String>,
    max_elapsed: Duration,
    multiplier: f64,
    jitter: Jitter,
    cancel_after: Duration,
    budget: RetryBudget,
    breaker: CircuitBreaker,
    deadline: Duration,
    stretch: u32,
    advances: bool,
}

type Outcome = Result<u32, Fault>;

impl Rig {
    fn new(script: &[Step]) -> Self {
        Self {
            script: script.iter().copied().collect(),
            runs: 0,
            notes: Vec::new(),
            max_elapsed: Duration::MAX,
            multiplier: 1.0,
            jitter: Jitter::None,
            cancel_after: secs(1_000_000),
            budget: RetryBudget::new(100, 0.0),
            breaker: CircuitBreaker::new(),
            deadline: Duration::MAX,
            stretch: 1,
            advances: false,
        }
    }

    async fn step(&mut self, consumed: String) -> Outcome {
        assert_eq!(consumed, "as passed");
        self.runs += 1;
        match self.script.pop_front() {
            None => Ok(self.runs),
            Some(Step::NotYet) => Ok(0),
            Some(Step::Hang) => std::future::pending().await,
            Some(Step::Panic) => std::panic::resume_unwind(Box::new("scripted")),
            Some(step) => Err(Fault(step)),
        }
    }

    fn noted(&self, note: &str) -> bool {
        self.notes.iter().any(|noted| noted == note)
    }
}

type Call = for<'a> fn(&'a mut Rig) -> Pin<Box<dyn Future<Output = Outcome> + Send + 'a>>;

async fn scenario(option: &str, call: Call) -> bool {
    use Step::{Fail, Fatal, Hang, Hint, NotYet, Panic, Refused};
    let mut rig = Rig::new(match option {
        "retry_if" => &[Fail, Refused],
        "classify" => &[Fail, Fatal],
        "until" => &[NotYet, Fail],
        "timeout" => &[Hang, Fail],
        "catch_panics" => &[Panic, Fail],
        "max_retry_after" => &[Hint, Fail],
        "deadline" => &[Fail, Hang],
        "fallback" | "map_err" | "progress" => &[Fail; 9],
        _ => &[Fail, Fail],
    });
    match option {
        "max_elapsed" => rig.max_elapsed = secs(15),
        "multiplier" => rig.multiplier = 7.0,
        "jitter" => rig.jitter = Jitter::Full,
        "cancel" => rig.cancel_after = secs(1),
        "budget" => rig.budget = RetryBudget::new(1, 0.0),
        "breaker" => {
            rig.breaker = CircuitBreaker::new().with_minimum_attempts(2);
        }
        "deadline" => rig.deadline = secs(15),
        "next_delay" => rig.stretch = 2,
        "progress" => rig.advances = true,
        _ => {}
    }
    fastrand::seed(4);
    let events = Events::collect(true);
    let reported = |field: &str, value: &str| {
        let all = events.json();
        all.iter().all(|event| event[field] == value) && all.len() == 3
    };
    let (outcome, elapsed) = timed(call(&mut rig)).await;
    match option {
        "retry_if" => outcome == Err(Fault(Refused)),
        "classify" => outcome == Err(Fault(Fatal)),
        "max_elapsed" | "budget" => outcome.is_err() && rig.runs == 2,
        "breaker" => {
            outcome == Err(Fault(Fail))
                && call(&mut rig).await == Err(Fault(Refused))
                && rig.runs == 2
        }
        "cancel" => outcome.is_err() && elapsed == secs(1),
        "fallback" => outcome.is_err() && rig.runs == 4 && rig.noted("as passed retries_exhausted"),
        "deadline" => outcome == Err(Fault(Hang)) && elapsed == secs(15),
        "map_err" => outcome.is_err() && rig.noted("as passed mapped 3"),
        "progress" => outcome == Ok(10),
        _ if outcome != Ok(3) => false,
        "next_delay" => elapsed >= secs(40),
        "name" => reported("function", "as passed"),
        "level" => reported("level", "DEBUG"),
        "multiplier" => elapsed == secs(80),
        "jitter" => elapsed.subsec_millis() != 0 && elapsed < secs(30),
        "context" => rig.noted("context 2"),
        "keep" => rig.noted("kept 3"),
        "on_retry" | "async_on_retry" => rig.noted("retry 1") && rig.noted("retry 2"),
        _ => true,
    }
}

/// Each entry is an option's name, its tokens, and statements for the body.
macro_rules! pairs {
    ($variables:tt) => {};
    ($variables:tt $first:tt $($rest:tt)*) => {
        $(pair!($variables $first $rest);)*
        pairs!($variables $($rest)*);
    };
}

macro_rules! pair {
    // These are two forms of one option.
    ($variables:tt (on_retry $($a:tt)*) (async_on_retry $($b:tt)*)) => {};
    // One `on_timeout` serves both.
    ($variables:tt (timeout $a:tt) (deadline [$b:ident = $value:expr, $($on_timeout:tt)*])) => {
        pair!($variables (timeout $a) (deadline [$b = $value]))
    };
    (($cases:ident, $this:ident, $name:ident, $tally:ident)
     ($a:ident [$($a_option:tt)*] $($a_body:tt)*) ($b:ident [$($b_option:tt)*] $($b_body:tt)*)) => {{
        trait Native {
            fn native(&mut self, name: String, tally: u32) -> impl Future<Output = Outcome> + Send;
        }
        impl Native for Rig {
            #[exponential_backoff_retry(3, "10s", "1000s", $($a_option)*, $($b_option)*)]
            async fn native(&mut $this, $name: String, mut $tally: u32) -> Outcome {
                $tally += 1;
                $this.notes.push(format!("kept {}", $tally));
                $($a_body)* $($b_body)*
                $this.step($name).await
            }
        }
        #[async_trait]
        trait Boxed {
            async fn boxed(&mut self, name: String, tally: u32) -> Outcome;
        }
        #[async_trait]
        impl Boxed for Rig {
            #[exponential_backoff_retry(3, "10s", "1000s", $($b_option)*, $($a_option)*)]
            async fn boxed(&mut $this, $name: String, mut $tally: u32) -> Outcome {
                $tally += 1;
                $this.notes.push(format!("kept {}", $tally));
                $($a_body)* $($b_body)*
                $this.step($name).await
            }
        }
        let names = [stringify!($a), stringify!($b)];
        $cases.push((names, |rig| Box::pin(rig.native("as passed".into(), 0))));
        $cases.push((names, |rig| rig.boxed("as passed".into(), 0)));
    }};
}

/// Two for each pair of the 23 entries, less the one that cannot be written.
const CASES: usize = 23 * 22 - 2;

fn cases() -> Vec<([&'static str; 2], Call)> {
    let mut cases: Vec<([&str; 2], Call)> = Vec::with_capacity(CASES);
    pairs! {
        (cases, self, name, tally)
        (context [context = ctx] self.notes.push(format!("context {}", ctx.retry_count()));)
        (keep [keep(tally)])
        (retry_if [retry_if = |fault| fault.0 != Step::Refused && !name.is_empty()])
        (classify [classify = |fault| if fault.0 == Step::Fatal { ErrorClass::Permanent } else { retry_runtime::Classify::classify(fault) }])
        (until [until = |value| *value != 0])
        (timeout [timeout = "1h", on_timeout = || Fault(Step::Hang)])
        (max_elapsed [max_elapsed = self.max_elapsed])
        (max_retry_after [max_retry_after = "1h"])
        (multiplier [multiplier = self.multiplier])
        (jitter [jitter = self.jitter])
        (cancel [cancel = tokio::time::sleep(self.cancel_after)])
        (catch_panics [catch_panics])
        (budget [budget = &self.budget])
        (breaker [breaker = &self.breaker, on_open = || Fault(Step::Refused)])
        (on_retry [on_retry = |event| self.notes.push(format!("retry {}", event.retry_count()))])
        (async_on_retry [on_retry = async |event| { tokio::task::yield_now().await; self.notes.push(format!("retry {}", event.retry_count())); }])
        (deadline [deadline = self.deadline, on_timeout = || Fault(Step::Hang)])
        (next_delay [next_delay = |event| event.delay() * self.stretch])
        (progress [progress = if self.advances { self.runs } else { 0 }])
        (map_err [map_err = |fault, stop| { self.notes.push(format!("{} mapped {}", name.as_str(), stop.retry_count())); fault }])
        (name [name = name])
        (level [level = "debug"])
        (fallback [fallback = async |fault, reason: StopReason| { self.notes.push(format!("{} {reason}", name.as_str())); Err(fault) }])
    }
    cases
}

#[tokio::test(start_paused = true)]
async fn any_two_options_work_together() {
    let cases = cases();
    assert_eq!(cases.len(), CASES);
    for (options, call) in cases {
        for option in options {
            assert!(scenario(option, call).await, "`{option}` fails among {options:?}");
        }
    }
}
