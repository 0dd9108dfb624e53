//! Costs that are exact, and so can be tested. `benches/` has the rest.

use futures_util::FutureExt;
use retry_runtime::{RetryPolicy, exponential_backoff_retry, fixed_delay_retry, retry};
use std::hint::black_box;
use std::sync::LazyLock;

#[fixed_delay_retry(4, "10s")]
async fn fixed(input: u64) -> Result<u64, u32> {
    Ok(input)
}

#[exponential_backoff_retry(4, "10s", "1h")]
async fn exponential(input: u64) -> Result<u64, u32> {
    Ok(input)
}

const POLICY: RetryPolicy = RetryPolicy::lambda();
static LOADED: LazyLock<RetryPolicy> = LazyLock::new(RetryPolicy::lambda);

#[retry(POLICY)]
async fn constant(input: u64) -> Result<u64, u32> {
    Ok(input)
}

#[retry(*LOADED)]
async fn loaded(input: u64) -> Result<u64, u32> {
    Ok(input)
}

#[test]
fn a_success_allocates_nothing_draws_nothing_and_needs_no_runtime() {
    let seed = fastrand::get_seed();
    let allocations = allocation_counter::measure(|| {
        assert_eq!(fixed(1).now_or_never(), Some(Ok(1)));
        assert_eq!(exponential(2).now_or_never(), Some(Ok(2)));
    });
    assert_eq!((allocations.count_total, fastrand::get_seed()), (0, seed));
}

#[test]
fn the_future_is_no_larger_than_the_smallest_peers() {
    let strategy = tokio_retry::strategy::FixedInterval::from_millis(1).take(4);
    let input = black_box(1_u64);
    let peer = tokio_retry::Retry::start(strategy, move || async move { Ok::<u64, u32>(input) });
    let sizes = [
        size_of_val(&fixed(1)),
        size_of_val(&exponential(1)),
        size_of_val(&constant(1)),
        size_of_val(&loaded(1)),
    ];
    assert!(sizes.iter().all(|size| *size <= size_of_val(&peer)), "{sizes:?}");
}

#[test]
fn the_body_is_in_the_future_once() {
    macro_rules! size {
        ($bytes:literal, $($options:tt)*) => {{
            #[fixed_delay_retry(4, "10s", $($options)*)]
            async fn large() -> std::io::Result<u8> {
                let buffer = [1_u8; $bytes];
                tokio::task::yield_now().await;
                Ok(black_box(&buffer)[0])
            }
            size_of_val(&large())
        }};
    }
    macro_rules! growth {
        ($($options:tt)*) => { size!(4096, $($options)*) - size!(2048, $($options)*) };
    }
    assert!(size!(1024,) < 1024 + 64);
    assert_eq!(growth!(timeout = "1s", catch_panics, fallback = async |_, _| Ok(0)), 2048);
    assert_eq!(growth!(hedge = "1s"), 2048);
}
