//! `max_elapsed`, `max_retry_after`, `multiplier` and `jitter`.

use crate::flaky::Flaky;
use retry_runtime::{ErrorClass, Jitter, RetryPolicy, RetryProfile};
use retry_runtime::{exponential_backoff_retry, fixed_delay_retry, retrying};
use std::{io, time::Duration};
use testkit::time::{secs, timed};

#[tokio::test(start_paused = true)]
async fn the_first_limit_reached_wins_and_time_in_the_body_counts() {
    #[fixed_delay_retry(4, "10s", max_elapsed = limit)]
    async fn call(work: Flaky, limit: Duration) -> Result<u32, u32> {
        tokio::time::sleep(secs(5)).await;
        work.run()
    }
    for (limit, runs) in
        [(Duration::ZERO, 1), (secs(30), 2), (secs(31), 3), (secs(999), 5), (Duration::MAX, 5)]
    {
        assert_eq!(
            timed(call(Flaky::always(), limit)).await,
            (Err(runs), secs(u64::from(runs) * 15 - 10))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_plain_function_keeps_real_time_under_a_paused_clock() {
    #[fixed_delay_retry(3, "20ms", max_elapsed = limit)]
    fn call(work: &Flaky, limit: Duration) -> Result<u32, u32> {
        std::thread::sleep(Duration::from_millis(20));
        work.run()
    }
    // However slow the machine is, the body and the first wait pass 30 ms. By the paused clock they
    // would take no time, and there would be a second run.
    assert_eq!(call(&Flaky::always(), Duration::from_millis(30)), Err(1));
    let start = std::time::Instant::now();
    assert_eq!(call(&Flaky::always(), secs(3600)), Err(4));
    assert!(start.elapsed() >= Duration::from_millis(7 * 20));
}

#[tokio::test(start_paused = true)]
async fn hints_are_honoured_up_to_a_limit_and_within_the_count() {
    #[fixed_delay_retry(2, "1s", classify = |hint| ErrorClass::RetryAfter(*hint))]
    async fn by_default(hint: Duration) -> Result<(), Duration> {
        Err(hint)
    }
    #[fixed_delay_retry(2, "1s", max_retry_after = "1h", max_elapsed = Duration::MAX, classify = |hint| ErrorClass::RetryAfter(*hint))]
    async fn patient(hint: Duration) -> Result<(), Duration> {
        Err(hint)
    }
    assert_eq!(timed(by_default(secs(300))).await.1, secs(600));
    assert_eq!(timed(by_default(secs(301))).await.1, secs(0));
    assert_eq!(timed(patient(secs(3600))).await.1, secs(7200));
    assert_eq!(timed(patient(Duration::MAX)).await.1, secs(0));
}

#[tokio::test(start_paused = true)]
async fn multiplier_and_jitter_shape_the_waits() {
    const FACTOR: f64 = 2.0;
    macro_rules! waited {
        ($($options:tt)*) => {{
            #[exponential_backoff_retry(4, "1s", "1h", $($options)*)]
            async fn call() -> Result<(), ()> {
                Err(())
            }
            timed(call()).await.1
        }};
    }
    fn factor() -> f64 {
        4.0
    }
    fastrand::seed(1);
    assert_eq!(waited!(multiplier = FACTOR), secs(15));
    assert_eq!(waited!(multiplier = 3), secs(40));
    assert_eq!(waited!(multiplier = factor()), secs(85));
    assert_eq!(waited!(jitter = Jitter::None), secs(11));
    assert!((secs(20)..secs(40)).contains(&waited!(multiplier = 3.0, jitter = Jitter::Equal)));
}

#[tokio::test(start_paused = true)]
async fn a_duration_may_be_an_option_and_none_is_as_if_it_were_not_written() {
    const POLICY: RetryPolicy = RetryPolicy::fixed_delay(3, secs(1)).with_max_elapsed(secs(15));
    static PROFILE: RetryProfile = RetryProfile::new("shop", POLICY).with_timeout(secs(4));
    const SOME: Option<Duration> = Some(secs(2));
    const NONE: Option<Duration> = None;
    // Each attempt fails after 10 s.
    macro_rules! seconds {
        ($($arguments:tt)*) => {{
            let call = retrying!($($arguments)*, async -> io::Result<()> {
                tokio::time::sleep(secs(10)).await;
                Err(io::Error::other("down"))
            });
            timed(call).await.1.as_secs()
        }};
    }
    macro_rules! check {
        ($(($($base:tt)*) $option:ident => $with:literal;)*) => {$(
            let (some, none, without) = (SOME, NONE, seconds!($($base)*));
            assert_eq!([seconds!($($base)*, $option = some), seconds!($($base)*, $option = SOME)], [$with; 2]);
            assert_eq!(
                [seconds!($($base)*, $option = none), seconds!($($base)*, $option = NONE), seconds!($($base)*, $option = None)],
                [without; 3]
            );
            assert_ne!(without, $with);
        )*};
    }
    check! {
        (POLICY) timeout => 11;
        (POLICY) deadline => 2;
        (POLICY) max_elapsed => 10;
        (POLICY) hedge => 23;
        (POLICY, classify = |_| ErrorClass::RetryAfter(secs(3))) max_retry_after => 10;
        (profile = PROFILE) timeout => 11;
        (profile = PROFILE) max_elapsed => 4;
    }
    assert_eq!(seconds!(POLICY, deadline = Some(tokio::time::Instant::now() + secs(3))), 3);
    assert_eq!(seconds!(POLICY, deadline = NONE.map(|it| std::time::Instant::now() + it)), 21);
}

#[tokio::test(start_paused = true)]
async fn a_duration_whose_type_is_left_open_is_a_duration() {
    struct Setting;
    impl From<Setting> for Duration {
        fn from(_: Setting) -> Self {
            secs(2)
        }
    }
    #[fixed_delay_retry(9, "1s", timeout = Setting.into(), max_elapsed = [secs(2), secs(2)].iter().sum())]
    async fn call() -> io::Result<()> {
        std::future::pending().await
    }
    assert_eq!(timed(call()).await.1, secs(5));
}
