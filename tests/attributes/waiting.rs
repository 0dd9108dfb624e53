use crate::flaky::Flaky;
use retry_runtime::fixed_delay_retry;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use testkit::time::{secs, timed};

#[fixed_delay_retry(4, "00:00:10")]
async fn call(work: &Flaky) -> Result<u32, u32> {
    work.run()
}

#[tokio::test(start_paused = true)]
async fn each_call_has_its_own_count() {
    let (first, second) = (Flaky::new(4), Flaky::new(3));
    let both = timed(async { tokio::join!(call(&first), call(&second)) }).await;
    assert_eq!(both, ((Ok(5), Ok(4)), secs(40)));
}

#[tokio::test(start_paused = true)]
async fn dropping_the_future_stops_everything() {
    let work = Flaky::always();
    tokio::time::timeout(secs(15), call(&work)).await.unwrap_err();
    tokio::time::sleep(secs(100)).await;
    assert_eq!(work.runs(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_zero_delay_yields_but_takes_no_time() {
    #[fixed_delay_retry(1000, "0")]
    async fn spin(ready: &AtomicBool) -> Result<(), ()> {
        ready.load(Relaxed).then_some(()).ok_or(())
    }
    let ready = Arc::new(AtomicBool::new(false));
    assert_eq!(timed(spin(&ready)).await, (Err(()), Duration::ZERO));
    let setter = Arc::clone(&ready);
    tokio::spawn(async move { setter.store(true, Relaxed) });
    assert_eq!(spin(&ready).await, Ok(()));
}

#[test]
fn a_zero_delay_does_not_go_through_the_timer() {
    #[fixed_delay_retry(3, "0")]
    async fn spin(work: &Flaky) -> Result<u32, u32> {
        work.run()
    }
    let without_timer = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(without_timer.block_on(spin(&Flaky::new(3))), Ok(4));
}

#[test]
fn a_plain_function_sleeps_its_thread() {
    #[fixed_delay_retry(2, "5ms")]
    fn blocking(work: &Flaky) -> Result<u32, u32> {
        work.run()
    }
    let start = Instant::now();
    assert_eq!(blocking(&Flaky::always()), Err(3));
    assert!(start.elapsed() >= Duration::from_millis(10));
}
