use crate::flaky::Flaky;
use retry_runtime::{ErrorClass, RetryEvent, fixed_delay_retry};
use std::time::Duration;
use testkit::time::{secs, timed};

#[tokio::test(start_paused = true)]
async fn gives_any_curve_and_on_retry_sees_it() {
    #[fixed_delay_retry(4, "1h", keep(pair),
        next_delay = |_| { pair = (pair.1, pair.0 + pair.1); secs(pair.0) },
        on_retry = |event| seen.push(event.delay().as_secs()))]
    async fn call(mut pair: (u64, u64), seen: &mut Vec<u64>) -> Result<(), ()> {
        Err(())
    }
    let mut seen = Vec::new();
    assert_eq!(timed(call((1, 1), &mut seen)).await.1, secs(11));
    assert_eq!(seen, [1, 2, 3, 5]);
}

#[tokio::test(start_paused = true)]
async fn sees_the_error_the_count_and_the_hint() {
    fn scaled(event: &RetryEvent<'_, u32>) -> Duration {
        assert_eq!(event.error(), Some(&event.retry_count()));
        event.delay() * event.retry_count()
    }
    #[fixed_delay_retry(2, "1s", classify = |_| ErrorClass::RetryAfter(secs(30)), next_delay = scaled)]
    async fn call(work: &Flaky) -> Result<u32, u32> {
        work.run()
    }
    assert_eq!(timed(call(&Flaky::always())).await, (Err(3), secs(90)));
}

#[tokio::test(start_paused = true)]
async fn the_time_limits_apply_to_the_new_wait_which_is_at_most_a_year() {
    #[fixed_delay_retry(1, "1h", max_elapsed = limit, next_delay = |_| delay)]
    async fn call(work: &Flaky, delay: Duration, limit: Duration) -> Result<u32, u32> {
        work.run()
    }
    for (delay, limit, expected) in [
        (secs(9), secs(10), (Err(2), secs(9))),
        (secs(10), secs(10), (Err(1), secs(0))),
        (Duration::MAX, Duration::MAX, (Err(2), secs(365 * 86_400))),
    ] {
        assert_eq!(timed(call(&Flaky::always(), delay, limit)).await, expected);
    }
}
