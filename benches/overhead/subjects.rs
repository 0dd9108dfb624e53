//! The same function under each way of retrying. Peers are called as their own docs show.

use backon::{ConstantBuilder, ExponentialBuilder, Retryable};
use retry_runtime::{RetryPolicy, exponential_backoff_retry, fixed_delay_retry, retry, retrying};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::LazyLock;
use std::time::Duration;
use tokio_retry::Retry;
use tokio_retry::strategy::{ExponentialBackoff, FixedInterval};

const DELAY: Duration = Duration::from_secs(10);
const LONGEST: Duration = Duration::from_secs(900);

pub type Outcome = Result<u64, u32>;

/// The input that makes [`work`] use up [`FAILURES`] before it succeeds.
pub const FLAKY: u64 = u64::MAX;

thread_local! {
    pub static FAILURES: Cell<u64> = const { Cell::new(0) };
}

#[inline(never)]
pub fn work(input: u64) -> Outcome {
    if input == FLAKY && FAILURES.get() > 0 {
        FAILURES.set(FAILURES.get() - 1);
        return Err(black_box(1));
    }
    Ok(black_box(input))
}

#[allow(clippy::unused_async, reason = "the subject is an async call")]
pub async fn bare(input: u64) -> Outcome {
    work(input)
}

pub async fn hand_loop(input: u64) -> Outcome {
    let mut retries = 0_u32;
    loop {
        match bare(input).await {
            Err(_) if retries < 4 => retries += 1,
            outcome => return outcome,
        }
        tokio::time::sleep(DELAY).await;
    }
}

#[fixed_delay_retry(4, "00:00:10")]
pub async fn fixed_attribute(input: u64) -> Outcome {
    work(input)
}

#[exponential_backoff_retry(4, "00:00:10", "00:15:00")]
pub async fn exponential_attribute(input: u64) -> Outcome {
    work(input)
}

const POLICY: RetryPolicy = RetryPolicy::fixed_delay(4, DELAY);
static LOADED: LazyLock<RetryPolicy> = LazyLock::new(|| black_box(POLICY));

#[retry(POLICY)]
pub async fn const_policy(input: u64) -> Outcome {
    work(input)
}

#[retry(LOADED)]
pub async fn lazy_policy(input: u64) -> Outcome {
    work(input)
}

#[retry(*black_box(&POLICY))]
pub async fn copied_policy(input: u64) -> Outcome {
    work(input)
}

pub struct Client {
    policy: RetryPolicy,
    delay: Duration,
    retries: usize,
    offset: u64,
}

static CLIENT: Client = Client { policy: POLICY, delay: DELAY, retries: 4, offset: 0 };

impl Client {
    #[retry(self.policy)]
    async fn ours(&self, input: u64) -> Outcome {
        work(input + self.offset)
    }

    fn tokio_retry(&self, input: u64) -> impl Future<Output = Outcome> {
        let delays = FixedInterval::new(self.delay).take(self.retries);
        Retry::start(delays, move || bare(input + self.offset))
    }
}

pub fn method(input: u64) -> impl Future<Output = Outcome> {
    black_box(&CLIENT).ours(input)
}

pub fn tokio_retry_method(input: u64) -> impl Future<Output = Outcome> {
    black_box(&CLIENT).tokio_retry(input)
}

pub struct Block;

#[fixed_delay_retry(4, "00:00:10")]
impl Block {
    async fn call(input: u64) -> Outcome {
        work(input)
    }
}

pub fn block(input: u64) -> impl Future<Output = Outcome> {
    Block::call(input)
}

pub fn expression(input: u64) -> impl Future<Output = Outcome> {
    retrying!(POLICY, async move { work(input) })
}

// The peers' futures are returned as they are: an `async fn` around them would add to their size.

pub fn backon_fixed(input: u64) -> impl Future<Output = Outcome> {
    (move || bare(input)).retry(ConstantBuilder::new().with_delay(DELAY).with_max_times(4))
}

pub fn backon_exponential(input: u64) -> impl Future<Output = Outcome> {
    let backoff = ExponentialBuilder::new().with_min_delay(DELAY).with_max_delay(LONGEST);
    (move || bare(input)).retry(backoff.with_max_times(4))
}

pub fn tokio_retry_fixed(input: u64) -> impl Future<Output = Outcome> {
    Retry::start(FixedInterval::new(DELAY).take(4), move || bare(input))
}

pub fn tokio_retry_exponential(input: u64) -> impl Future<Output = Outcome> {
    let backoff = ExponentialBackoff::from_millis(2).factor(5000).max_delay(LONGEST);
    Retry::start(backoff.take(4), move || bare(input))
}

pub fn tryhard_fixed(input: u64) -> impl Future<Output = Outcome> {
    tryhard::retry_fn(move || bare(input)).retries(4).fixed_backoff(DELAY)
}

pub fn tryhard_exponential(input: u64) -> impl Future<Output = Outcome> {
    tryhard::retry_fn(move || bare(input)).retries(4).exponential_backoff(DELAY).max_delay(LONGEST)
}
