use crate::flaky::Flaky;
use retry_runtime::fixed_delay_retry;
use std::io;
use std::time::Duration;
use testkit::time::{secs, timed};

async fn hang_on_failure(work: &Flaky) -> u32 {
    match work.run() {
        Ok(run) => run,
        Err(_) => std::future::pending().await,
    }
}

#[tokio::test(start_paused = true)]
async fn each_attempt_gets_the_whole_timeout() {
    #[fixed_delay_retry(2, "1s", timeout = "30s")]
    async fn call(work: &Flaky) -> io::Result<u32> {
        Ok(hang_on_failure(work).await)
    }
    let (result, elapsed) = timed(call(&Flaky::new(2))).await;
    assert_eq!((result.unwrap(), elapsed), (3, secs(62)));
    let error = call(&Flaky::always()).await.unwrap_err();
    assert_eq!(
        (error.kind(), &*error.to_string()),
        (io::ErrorKind::TimedOut, "the attempt timed out after 30s")
    );
}

#[tokio::test(start_paused = true)]
async fn on_timeout_makes_a_foreign_error() {
    const LIMIT: &str = "2s";
    #[fixed_delay_retry(1, "0", timeout = LIMIT, on_timeout = || format!("{name} is slow"))]
    async fn call(work: &Flaky, name: String) -> Result<u32, String> {
        drop(name);
        Ok(hang_on_failure(work).await)
    }
    assert_eq!(
        timed(call(&Flaky::always(), "db".into())).await,
        (Err("db is slow".into()), secs(4))
    );
}

#[tokio::test(start_paused = true)]
async fn an_expression_is_evaluated_once_and_may_be_zero_or_huge() {
    #[fixed_delay_retry(2, "0", timeout = limits.pop().unwrap())]
    async fn call(limits: &mut Vec<Duration>) -> anyhow::Result<()> {
        tokio::time::sleep(secs(1)).await;
        Ok(())
    }
    assert!(call(&mut vec![Duration::ZERO]).await.unwrap_err().is::<retry_runtime::TimedOut>());
    call(&mut vec![Duration::MAX]).await.unwrap();
}

#[tokio::test]
async fn an_attempt_that_is_always_ready_to_go_on_is_cut_too() {
    #[fixed_delay_retry(0, "0", timeout = "5ms")]
    async fn spin() -> std::io::Result<()> {
        loop {
            tokio::task::consume_budget().await;
        }
    }
    assert_eq!(spin().await.unwrap_err().kind(), std::io::ErrorKind::TimedOut);
}

#[tokio::test(start_paused = true)]
async fn a_limit_too_long_for_the_clock_is_no_limit() {
    #[fixed_delay_retry(0, "0", timeout = std::time::Duration::MAX)]
    async fn slow() -> std::io::Result<u8> {
        tokio::time::sleep(secs(1_000_000)).await;
        Ok(1)
    }
    assert_eq!(slow().await.unwrap(), 1);
}
