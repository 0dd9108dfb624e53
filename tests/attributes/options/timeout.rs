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
