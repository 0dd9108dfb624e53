use crate::flaky::Flaky;
use retry_runtime::{ErrorClass, RetryEvent, ValueEvent, fixed_delay_retry};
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

#[tokio::test(start_paused = true)]
async fn sees_the_ok_that_is_retried_and_so_does_on_retry() {
    fn by_value(event: &ValueEvent<'_, u32, u32>) -> Duration {
        event.value().map_or(event.delay(), |run| secs(10) * *run)
    }
    fn doubled(event: &RetryEvent<'_, u32>) -> Duration {
        event.delay() * 2
    }
    // The first run is an error, and the fourth is accepted.
    macro_rules! run {
        ($seen:ident, $($options:tt)*) => {{
            #[fixed_delay_retry(9, "1s", $($options)*)]
            async fn call(work: &Flaky, $seen: &mut Vec<Option<u32>>) -> Result<u32, u32> {
                $seen.reserve(1);
                work.run()
            }
            let mut seen = Vec::new();
            (timed(call(&Flaky::new(1), &mut seen)).await.1.as_secs(), seen)
        }};
    }
    macro_rules! polled {
        ($seen:ident, $($options:tt)*) => { run!($seen, until = |run| *run == 4, on_timeout = || 0, $($options)*) };
    }
    let values = vec![None, Some(2), Some(3)];
    assert_eq!(polled!(seen, next_delay = by_value).0, 51);
    assert_eq!(polled!(seen, next_delay = |event| by_value(event) * 2).0, 102);
    assert_eq!(
        polled!(seen, next_delay = |event: &ValueEvent<'_, _, _>| by_value(event) / 2).0,
        25
    );
    assert_eq!(polled!(seen, next_delay = doubled).0, 6);
    assert_eq!(polled!(seen, next_delay = |event: &RetryEvent<'_, u32>| event.delay() * 3).0, 9);
    assert_eq!(polled!(seen, on_retry = |event| seen.push(event.value().copied())).1, values);
    assert_eq!(polled!(seen, on_retry = async |event| seen.push(event.value().copied())).1, values);
    assert_eq!(
        run!(
            seen,
            classify_ok = |run| (*run < 4).then_some(ErrorClass::Transient),
            next_delay = by_value
        )
        .0,
        51
    );
}

#[tokio::test(start_paused = true)]
async fn an_async_hook_that_ignores_the_value_needs_no_sync_one() {
    #[fixed_delay_retry(1, "1s", until = |_| false, on_retry = async |event| tokio::time::sleep(event.delay()).await)]
    async fn poll() -> std::io::Result<std::cell::Cell<u8>> {
        Ok(0.into())
    }
    assert_eq!(timed(tokio::spawn(poll())).await.1, secs(2));
}
