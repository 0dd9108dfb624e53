//! Outside tokio. No clock can be paused there, so these wait for a few real milliseconds, and
//! assert only that a wait is not too short.

use crate::flaky::Flaky;
use retry_runtime::{ErrorClass, Retries, RetryPolicy, fixed_delay_retry, retrying};
use std::future::pending;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

const DELAY: Duration = Duration::from_millis(5);
const POLICY: RetryPolicy = RetryPolicy::fixed_delay(2, DELAY);

/// Runs the futures that `make` gives on each executor.
fn on_each<F: Future<Output = ()> + Send + 'static>(make: impl Fn() -> F) {
    futures_executor::block_on(make());
    smol::block_on(smol::spawn(make()));
}

#[test]
fn waits_last_as_long_as_the_policy_says() {
    #[fixed_delay_retry(2, DELAY)]
    async fn call(work: &Flaky) -> Result<u32, u32> {
        work.run()
    }
    on_each(async || {
        let start = Instant::now();
        assert_eq!(call(&Flaky::new(2)).await, Ok(3));
        let work = Flaky::new(1);
        assert_eq!(retrying!(POLICY, async { work.run() }).await, Ok(2));
        Retries::new(POLICY).failed(ErrorClass::Transient, "busy").unwrap().await;
        assert!(start.elapsed() >= 4 * DELAY);
    });
}

#[test]
fn a_timeout_and_a_deadline_end_an_attempt_that_hangs() {
    #[fixed_delay_retry(1, "0", timeout = DELAY)]
    async fn timed(work: &Flaky) -> io::Result<()> {
        let _ = work.run();
        pending().await
    }
    #[fixed_delay_retry(-1, "0", deadline = Instant::now() + DELAY)]
    async fn limited() -> io::Result<()> {
        pending().await
    }
    on_each(async || {
        let (start, work) = (Instant::now(), Flaky::always());
        assert_eq!(timed(&work).await.unwrap_err().kind(), ErrorKind::TimedOut);
        assert_eq!(limited().await.unwrap_err().kind(), ErrorKind::TimedOut);
        assert!(work.runs() == 2 && start.elapsed() >= 3 * DELAY);
    });
}

#[test]
fn cancel_ends_a_long_wait() {
    #[fixed_delay_retry(2, "365d", cancel = smol::Timer::after(DELAY))]
    async fn call(work: &Flaky) -> Result<u32, u32> {
        work.run()
    }
    on_each(async || assert_eq!(call(&Flaky::always()).await, Err(1)));
}

#[test]
fn max_elapsed_counts_real_time() {
    #[fixed_delay_retry(-1, DELAY, max_elapsed = "12ms")]
    async fn call(work: &Flaky) -> Result<u32, u32> {
        work.run()
    }
    on_each(async || assert!(matches!(call(&Flaky::always()).await, Err(1..=3))));
}
