//! `testing::skip_waits`. A wait that is not skipped here would hang the test for hours.

use crate::flaky::Flaky;
use retry_runtime::testing::skip_waits;
use retry_runtime::{ErrorClass, Retries, RetryPolicy, StopReason, fixed_delay_retry, retrying};
use std::io;
use std::time::Duration;
use testkit::time::{secs, timed};

const HOUR: Duration = secs(3600);
const LIMITED: RetryPolicy = RetryPolicy::fixed_delay(-1, HOUR).with_max_elapsed(secs(9000));

#[fixed_delay_retry(2, "1h")]
async fn call(work: &Flaky) -> Result<u32, u32> {
    work.run()
}

#[tokio::test(start_paused = true)]
async fn waits_are_listed_and_take_no_time_until_the_guard_is_dropped() {
    let (outer, inner) = (skip_waits(), skip_waits());
    assert_eq!(timed(call(&Flaky::new(2))).await, (Ok(3), secs(0)));
    assert_eq!(inner.taken(), [HOUR; 2]);
    drop(inner);
    assert_eq!(timed(call(&Flaky::new(1))).await, (Ok(2), secs(0)));
    assert_eq!(outer.taken(), [HOUR; 3]);
    drop(outer);
    assert_eq!(timed(call(&Flaky::new(1))).await, (Ok(2), HOUR));
}

#[tokio::test(start_paused = true)]
async fn another_thread_is_not_affected() {
    let waits = std::thread::spawn(skip_waits).join().unwrap();
    assert_eq!(timed(call(&Flaky::new(1))).await, (Ok(2), HOUR));
    assert_eq!(waits.taken(), []);
}

#[tokio::test]
async fn skipped_time_counts_toward_each_calls_own_limit() {
    let _waits = skip_waits();
    let limited = async || {
        let work = Flaky::always();
        retrying!(LIMITED, async { work.run() }).await
    };
    assert_eq!(tokio::join!(limited(), limited()), (Err(3), Err(3)));

    let work = Flaky::always();
    assert_eq!(retrying!(LIMITED, { work.run() }), Err(3));

    let mut retries = Retries::new(LIMITED);
    for _ in 0..2 {
        retries.failed(ErrorClass::Transient, "down").unwrap().await;
    }
    assert_eq!(retries.failed(ErrorClass::Transient, "down").unwrap_err(), StopReason::MaxElapsed);
}

#[tokio::test(start_paused = true)]
async fn timeouts_keep_the_clocks_time_and_a_deadline_what_is_left_of_it() {
    #[fixed_delay_retry(-1, "1h", timeout = "20s", deadline = "2h 45s")]
    async fn hang() -> io::Result<()> {
        std::future::pending().await
    }
    let waits = skip_waits();
    assert_eq!(timed(hang()).await.1, secs(45));
    assert_eq!(waits.taken(), [HOUR; 2]);
}
