use crate::flaky::Flaky;
use retry_runtime::fixed_delay_retry;
use serde_json::json;
use testkit::events::Events;

#[fixed_delay_retry(1, "1500ms")]
async fn save(work: &Flaky) -> Result<u32, u32> {
    work.run()
}

#[tokio::test(start_paused = true)]
async fn events_for_retry_recovery_and_giving_up() {
    let events = Events::collect(true);
    save(&Flaky::new(0)).await.unwrap();
    assert_eq!(events.text(), "");
    save(&Flaky::new(1)).await.unwrap();
    save(&Flaky::always()).await.unwrap_err();

    let event = |level: &str, message: &str, mut fields: serde_json::Value| {
        let shared = json!({"level": level, "message": message, "target": "retry_runtime",
            "function": "save", "module": "attributes::telemetry", "retry_count": 1, "throttle_count": 0});
        fields.as_object_mut().unwrap().extend(shared.as_object().unwrap().clone());
        fields
    };
    let retrying =
        event("WARN", "retrying", json!({"max_retry_count": 1, "delay_ms": 1500, "error": "1"}));
    let gave_up = event(
        "ERROR",
        "gave up",
        json!({"max_retry_count": 1, "reason": "retries_exhausted", "error": "2"}),
    );
    assert_eq!(
        events.json(),
        [retrying.clone(), event("INFO", "recovered", json!({})), retrying, gave_up]
    );
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_call_reports_the_retries_that_ran() {
    #[fixed_delay_retry(-1, "1s", cancel = tokio::time::sleep(std::time::Duration::from_millis(1)))]
    async fn call() -> Result<(), &'static str> {
        Err("down")
    }
    let events = Events::collect(true);
    call().await.unwrap_err();
    let [retrying, gave_up] = &events.json()[..] else { panic!("{}", events.text()) };
    assert_eq!(retrying["max_retry_count"], -1);
    let fields = ["level", "reason", "retry_count", "max_retry_count", "error"]
        .map(|name| gave_up[name].clone());
    assert_eq!(json!(fields), json!(["WARN", "cancelled", 0, -1, "down"]));
}

#[test]
fn a_permanent_error_is_only_a_warning() {
    #[fixed_delay_retry(4, "1s", retry_if = |_| false)]
    fn call() -> Result<(), &'static str> {
        Err("not found")
    }
    let events = Events::collect(true);
    call().unwrap_err();
    let [gave_up] = &events.json()[..] else { panic!("{}", events.text()) };
    assert_eq!(json!([gave_up["level"], gave_up["reason"]]), json!(["WARN", "permanent"]));
}

#[tokio::test(start_paused = true)]
async fn recovery_is_reported_for_each_of_lambdas_lanes() {
    #[retry_runtime::retry(retry_runtime::RetryPolicy::lambda(), classify = |run| if *run == 1 { retry_runtime::ErrorClass::Throttled } else { retry_runtime::ErrorClass::Transient })]
    async fn call(work: Flaky) -> Result<u32, u32> {
        work.run()
    }
    for failures in [1, 2] {
        let events = Events::collect(true);
        call(Flaky::new(failures)).await.unwrap();
        let last = events.json().pop().unwrap();
        assert_eq!(
            json!([last["message"], last["throttle_count"], last["retry_count"]]),
            json!(["recovered", 1, failures - 1])
        );
    }
}

#[test]
fn an_errors_text_cannot_forge_a_log_line() {
    #[fixed_delay_retry(0, "0")]
    fn call() -> Result<(), &'static str> {
        Err("x\nINFO forged\u{1b}[0m")
    }
    let events = Events::collect(false);
    call().unwrap_err();
    assert!(events.text().ends_with("error=\"x\\nINFO forged\\u{1b}[0m\"\n"), "{}", events.text());
}

#[cfg(feature = "metrics")]
#[tokio::test(start_paused = true)]
async fn counters_and_the_delay_histogram() {
    let metrics = testkit::metrics::Metrics::collect();
    for failures in [0, 1, 1, 2] {
        let _ = save(&Flaky::new(failures)).await;
    }
    let labels = "function=save module=attributes::telemetry";
    assert_eq!(
        metrics.lines(),
        [
            format!("retry_delay_seconds {labels}: [1.5, 1.5, 1.5]"),
            format!("retry_give_ups_total {labels} reason=retries_exhausted: 1"),
            format!("retry_recoveries_total {labels}: 2"),
            format!("retry_retries_total {labels}: 3"),
        ]
    );
}
