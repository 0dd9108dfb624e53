use crate::flaky::Flaky;
use retry_runtime::{RetryPolicy, exponential_backoff_retry, fixed_delay_retry, retry};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;
use testkit::time::{secs, timed};

/// Checks the runs and the seconds of a function that always fails under this attribute.
macro_rules! exhausts {
    ($(#[$attribute:meta] => ($runs:expr, $seconds:expr);)*) => {$({
        #[$attribute]
        async fn fail(work: &Flaky) -> Result<u32, u32> {
            work.run()
        }
        assert_eq!(timed(fail(&Flaky::always())).await, (Err($runs), secs($seconds)), stringify!($attribute));
    })*};
}

mod limits {
    pub const COUNT: usize = 3;
}

#[tokio::test(start_paused = true)]
async fn positional_named_and_constant_values() {
    const BYTE: u8 = 2;
    const WIDE: u128 = 1;
    const TEXT: &str = "2s";
    const DELAY: Duration = secs(3);
    exhausts! {
        #[fixed_delay_retry(4, "00:00:10")] => (5, 40);
        #[fixed_delay_retry(0, "00:00:10",)] => (1, 0);
        #[fixed_delay_retry(delay_interval = "1m", max_retry_count = 2u8)] => (3, 120);
        #[fixed_delay_retry(1, delay_interval = "1s")] => (2, 1);
        #[fixed_delay_retry(1, keep(work), delay_interval = "1s")] => (2, 1);
        #[fixed_delay_retry(catch_panics, max_retry_count = 1, delay_interval = "1s")] => (2, 1);
        #[fixed_delay_retry(BYTE, TEXT)] => (3, 4);
        #[fixed_delay_retry(WIDE, DELAY)] => (2, 3);
        #[fixed_delay_retry(limits::COUNT + 1, Duration::from_secs(1))] => (5, 4);
        #[exponential_backoff_retry(1, "00:00:04", "00:15:00")] => (2, 4);
        #[exponential_backoff_retry(max_retry_count = 3, minimum_interval = TEXT, maximum_interval = DELAY)] => (4, 8);
    }
}

#[tokio::test(start_paused = true)]
async fn policy_expressions() {
    const CONSTANT: RetryPolicy = RetryPolicy::schedule(&[secs(1), secs(5)]);
    static LAZY: LazyLock<Arc<RetryPolicy>> = LazyLock::new(|| Arc::new(CONSTANT));
    exhausts! {
        #[retry(CONSTANT)] => (3, 6);
        #[retry(policy = &CONSTANT)] => (3, 6);
        #[retry(LAZY)] => (3, 6);
        #[retry(RetryPolicy::lambda())] => (3, 180);
    }
}

#[tokio::test(start_paused = true)]
async fn minus_one_and_the_largest_count_keep_going() {
    const UNLIMITED: i8 = -1;
    #[fixed_delay_retry(-1, "1s")]
    async fn literal(work: &Flaky) -> Result<u32, u32> {
        work.run()
    }
    #[exponential_backoff_retry(UNLIMITED, "1s", "1h")]
    async fn constant(work: &Flaky) -> Result<u32, u32> {
        work.run()
    }
    #[fixed_delay_retry(u32::MAX, "0")]
    async fn largest(work: &Flaky) -> Result<u32, u32> {
        work.run()
    }
    assert_eq!(literal(&Flaky::new(1100)).await, Ok(1101));
    assert_eq!(constant(&Flaky::new(1100)).await, Ok(1101));
    assert_eq!(largest(&Flaky::new(1100)).await, Ok(1101));
}

#[tokio::test(start_paused = true)]
async fn the_policy_is_copied_once_and_its_guard_dropped() {
    #[retry(policy.lock().unwrap())]
    async fn call(policy: Arc<Mutex<RetryPolicy>>, work: Flaky) -> Result<u32, u32> {
        *policy.try_lock().unwrap() = RetryPolicy::fixed_delay(0, secs(0));
        work.run()
    }
    let policy = Arc::new(Mutex::new(RetryPolicy::fixed_delay(2, secs(1))));
    assert_eq!(tokio::spawn(call(policy, Flaky::always())).await.unwrap(), Err(3));
}

#[test]
fn a_policy_can_come_from_self_and_generics() {
    struct Client<const N: i64>;
    impl<const N: i64> Client<N> {
        const POLICY: RetryPolicy = RetryPolicy::fixed_delay(N, secs(0));
        const LIMIT: Duration = secs(600);
        #[retry(Self::POLICY, max_elapsed = Self::LIMIT)]
        fn call(work: &Flaky) -> Result<u32, u32> {
            work.run()
        }
    }
    assert_eq!(Client::<6>::call(&Flaky::always()), Err(7));
}
