//! What the runtime's types print.

use retry_runtime::{
    CircuitBreaker, CircuitOpen, CircuitState, ErrorClass, HttpError, Retries, RetryLayer,
    RetryPolicy, RetryProfile, TimedOut, fixed_delay_retry,
};
use std::future::pending;
use std::io;
use testkit::time::secs;

#[test]
fn a_breaker_shows_its_state_and_its_settings() {
    let states = [CircuitState::Closed, CircuitState::Open, CircuitState::HalfOpen];
    assert_eq!(states.map(|state| state.to_string()), ["closed", "open", "half_open"]);
    let text = format!("{:?}", CircuitBreaker::new().with_minimum_attempts(7));
    assert!(text.contains("state: Closed") && text.contains("minimum_attempts: 7"), "{text}");
}

#[tokio::test(start_paused = true)]
async fn retries_show_their_name_and_their_count() {
    let mut retries = Retries::new(RetryPolicy::fixed_delay(2, secs(1))).with_name("orders");
    let waiting = retries.failed(ErrorClass::Transient, "down").unwrap().into_future();
    assert_eq!(format!("{waiting:?}"), "WaitFuture { .. }");
    let text = format!("{retries:?}");
    assert!(text.contains(r#"name: "orders""#) && text.contains("retry_count: 1"), "{text}");
    let profile = std::sync::Arc::new(RetryProfile::new("orders", RetryPolicy::lambda()));
    assert!(format!("{profile:?}").contains(r#"name: "orders""#));
    let layer = RetryLayer::<(), (), io::Error>::new(profile);
    assert!(format!("{layer:?}").contains(r#"profile: "orders""#));
}

#[tokio::test(start_paused = true)]
async fn a_context_shows_its_attempt_and_a_timeout_its_length() {
    #[fixed_delay_retry(0, "1s", timeout = "3s", context = ctx)]
    async fn hang(seen: &mut String) -> Result<(), TimedOut> {
        *seen = format!("{ctx:?}");
        pending().await
    }
    let mut seen = String::new();
    let error = hang(&mut seen).await.unwrap_err();
    assert!(seen.contains(r#"function_name: "hang", retry_count: 0"#), "{seen}");
    assert_eq!(format!("{error:?}"), "TimedOut(3s)");
    let errors = [HttpError::from(error), HttpError::from(CircuitOpen)];
    assert_eq!(errors.map(|error| error.is_circuit_open()), [false, true]);
}
