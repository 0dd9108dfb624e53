//! A whole profile, beside the same guards from three other crates.

use crate::subjects::{Outcome, bare, work};
use backon::{ConstantBuilder, Retryable};
use recloser::{AsyncRecloser, Recloser};
use retry_runtime::{CircuitBreaker, Limiter, RetryBudget, RetryPolicy, RetryProfile, retry};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use testkit::memory::resident_bytes;

const DELAY: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(30);

const fn whole() -> RetryProfile {
    RetryProfile::new("work", RetryPolicy::fixed_delay(4, DELAY))
        .with_timeout(TIMEOUT)
        .with_budget(RetryBudget::new(20, 0.1))
        .with_breaker(CircuitBreaker::new())
        .with_limiter(Limiter::new())
}

static PROFILE: RetryProfile = whole();

static RELOADED: LazyLock<RetryProfile> = LazyLock::new(|| {
    let profile = whole();
    profile.reload(whole()).unwrap();
    profile
});

#[retry(profile = RELOADED, on_timeout = || 0, on_open = || 0)]
pub async fn reloaded(input: u64) -> Outcome {
    work(input)
}

#[retry(profile = PROFILE, on_timeout = || 0, on_open = || 0)]
pub async fn profile(input: u64) -> Outcome {
    work(input)
}

#[retry(profile = PROFILE.for_key(input), on_timeout = || 0, on_open = || 0)]
pub async fn for_key(input: u64) -> Outcome {
    work(input)
}

static GUARD: LazyLock<AsyncRecloser> = LazyLock::new(|| Recloser::default().into());

pub fn backon_timeout_recloser(input: u64) -> impl Future<Output = Outcome> {
    let attempt = move || async move {
        let timed = async { tokio::time::timeout(TIMEOUT, bare(input)).await.unwrap_or(Err(0)) };
        GUARD.call(timed).await.map_err(|_| 0)
    };
    attempt.retry(ConstantBuilder::new().with_delay(DELAY).with_max_times(4))
}

/// Makes one call for each of a million keys.
pub async fn distinct_keys() {
    println!("\n| distinct keys | added memory, MiB | ns for a call |\n|--:|--:|--:|");
    let (before, start) = (resident_bytes(), Instant::now());
    for key in 1..=1_000_000_u32 {
        for_key(key.into()).await.unwrap();
        if [100_000, 1_000_000].contains(&key) {
            let memory = (resident_bytes() - before) / f64::from(1 << 20);
            println!(
                "| {key} | {memory:.1} | {:.0} |",
                start.elapsed().as_secs_f64() * 1e9 / f64::from(key)
            );
        }
    }
}
