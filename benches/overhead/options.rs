//! The same function with one option each, and under other circuit breakers.

use crate::subjects::{Outcome, work};
use failsafe::CircuitBreaker as _;
use failsafe::backoff::EqualJittered;
use failsafe::failure_policy::{ConsecutiveFailures, OrElse, SuccessRateOverTimeWindow};
use recloser::Recloser;
use retry_runtime::{CircuitBreaker, ErrorClass, Jitter, Limiter, RetryBudget, fixed_delay_retry};
use std::hint::black_box;
use std::sync::LazyLock;

static BUDGET: RetryBudget = RetryBudget::new(20, 0.1);
static LIMITER: Limiter = Limiter::new();
static BREAKER: CircuitBreaker = CircuitBreaker::new();

macro_rules! with_options {
    ($($name:ident: ($($option:tt)*);)*) => {$(
        #[fixed_delay_retry(4, "00:00:10", $($option)*)]
        pub async fn $name(input: u64) -> Outcome {
            work(input)
        }
    )*};
}

with_options! {
    retry_if: (retry_if = |error| *error != 0);
    classify: (classify = |error| if *error == 0 { ErrorClass::Permanent } else { ErrorClass::Transient });
    until: (until = |value| *value != 0, on_timeout = || 0);
    timeout: (timeout = "30s", on_timeout = || 0);
    deadline: (deadline = "1h", on_timeout = || 0);
    max_elapsed: (max_elapsed = "1h");
    max_retry_after: (max_retry_after = "1h");
    jitter: (jitter = Jitter::Full);
    next_delay: (next_delay = |event| event.delay() / 2);
    progress: (progress = black_box(0_u64));
    cancel: (cancel = std::future::pending::<()>());
    catch_panics: (catch_panics);
    budget: (budget = &BUDGET);
    breaker: (breaker = &BREAKER, on_open = || 0);
    limiter: (limiter = &LIMITER);
    classify_ok: (classify_ok = |value| (*value == 0).then_some(ErrorClass::Transient));
    hedge: (hedge = "50ms");
    on_retry: (on_retry = async |event| { black_box(event.retry_count()); });
    map_err: (map_err = |error, stop| error + stop.retry_count());
    fallback: (fallback = async |error, _| Ok(error.into()));
    name: (name = black_box("work"));
    level: (level = "debug");
}

#[fixed_delay_retry(4, "00:00:10", context = retry)]
pub async fn context(input: u64) -> Outcome {
    work(input + u64::from(retry.retry_count()))
}

type Failsafe = failsafe::StateMachine<
    OrElse<SuccessRateOverTimeWindow<EqualJittered>, ConsecutiveFailures<EqualJittered>>,
    (),
>;

static RECLOSER: LazyLock<Recloser> = LazyLock::new(Recloser::default);
static FAILSAFE: LazyLock<Failsafe> = LazyLock::new(|| failsafe::Config::new().build());

#[allow(clippy::unused_async, reason = "the subject is an async call")]
pub async fn recloser(input: u64) -> Outcome {
    RECLOSER.call(|| work(input)).map_err(|_| 0)
}

#[allow(clippy::unused_async, reason = "the subject is an async call")]
pub async fn failsafe(input: u64) -> Outcome {
    FAILSAFE.call(|| work(input)).map_err(|_| 0)
}
