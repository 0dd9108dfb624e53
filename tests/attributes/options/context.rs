use retry_runtime::{ErrorClass, fixed_delay_retry};
use std::time::Duration;
use testkit::time::secs;

#[tokio::test(start_paused = true)]
async fn the_context_follows_the_attempts() {
    #[fixed_delay_retry(2, "1s", context = ctx)]
    async fn r#try(log: &mut Vec<String>) -> Result<(), String> {
        let counts = (ctx.retry_count(), ctx.max_retry_count(), ctx.is_last_attempt());
        log.push(format!("{} {counts:?} {:?}", ctx.function_name(), ctx.previous_error()));
        Err(format!("error {}", ctx.retry_count()))
    }
    let mut log = Vec::new();
    r#try(&mut log).await.unwrap_err();
    let expected = [
        "try (0, Some(2), false) None",
        r#"try (1, Some(2), false) Some("error 0")"#,
        r#"try (2, Some(2), true) Some("error 1")"#,
    ];
    assert_eq!(log, expected);
}

#[tokio::test(start_paused = true)]
async fn a_retry_has_its_whole_timeout_and_is_told_of_a_refused_value() {
    #[fixed_delay_retry(1, "3s", timeout = "5s", deadline = "1m", context = ctx, classify_ok = |()| Some(ErrorClass::Transient))]
    async fn refused(log: &mut Vec<String>) -> std::io::Result<()> {
        log.push(format!("{:?} {:?}", ctx.remaining(), ctx.previous_error()));
        Ok(())
    }
    let mut log = Vec::new();
    refused(&mut log).await.unwrap();
    assert_eq!(log, ["Some(5s) None", r#"Some(5s) Some("the value was classified as a failure")"#]);
}

#[tokio::test(start_paused = true)]
async fn on_retry_runs_before_each_wait_and_not_after_the_last_failure() {
    #[fixed_delay_retry(2, "3s", on_retry = |event| {
        log.push((event.error().cloned(), event.delay(), event.retry_count(), start.elapsed()));
    })]
    async fn call<T>(
        name: String,
        start: tokio::time::Instant,
        log: &mut Vec<(Option<String>, Duration, u32, Duration)>,
    ) -> Result<T, String> {
        Err(name)
    }
    let mut log = Vec::new();
    call::<()>("x".into(), tokio::time::Instant::now(), &mut log).await.unwrap_err();
    assert_eq!(
        log,
        [(Some("x".into()), secs(3), 1, secs(0)), (Some("x".into()), secs(3), 2, secs(3))]
    );
}
