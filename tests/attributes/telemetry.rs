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

fn levels(events: &Events) -> Vec<String> {
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    events
        .json()
        .iter()
        .map(|event| text(&event["level"]) + " " + &text(&event["message"]))
        .collect()
}

#[test]
fn a_permanent_error_is_routine_at_the_first_attempt_and_a_warning_later() {
    #[fixed_delay_retry(4, "0", retry_if = |run| *run < last)]
    fn call(work: &Flaky, last: u32) -> Result<u32, u32> {
        work.run()
    }
    let events = Events::collect(true);
    call(&Flaky::always(), 1).unwrap_err();
    call(&Flaky::always(), 2).unwrap_err();
    assert_eq!(levels(&events), ["DEBUG gave up", "WARN retrying", "WARN gave up"]);
}

#[test]
fn a_poll_is_routine_until_something_fails() {
    #[fixed_delay_retry(2, "0", until = |run| *run >= ready, on_timeout = || 0)]
    fn poll(work: &Flaky, ready: u32) -> Result<u32, u32> {
        work.run()
    }
    for (failures, ready, expected) in [
        (0, 2, &["DEBUG retrying", "DEBUG recovered"][..]),
        (1, 3, &["WARN retrying", "DEBUG retrying", "INFO recovered"]),
        (0, 9, &["DEBUG retrying", "DEBUG retrying", "ERROR gave up"]),
    ] {
        let events = Events::collect(true);
        assert_eq!(poll(&Flaky::new(failures), ready).is_ok(), ready < 9);
        assert_eq!(levels(&events), expected);
    }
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

#[test]
fn a_class_that_overrules_retry_if_is_a_warning_that_says_so() {
    #[derive(retry_runtime::Classify)]
    #[classify(permanent)]
    struct NotFound;
    #[fixed_delay_retry(4, "0", retry_if = |_| is_allowed)]
    fn call(is_allowed: bool) -> Result<(), NotFound> {
        Err(NotFound)
    }
    let events = Events::collect(true);
    assert!(call(true).is_err() && call(false).is_err());
    assert_eq!(levels(&events), ["WARN gave up", "DEBUG gave up"]);
    let notes: Vec<_> = events.json().iter().map(|event| event["note"].to_string()).collect();
    assert!(notes[0].contains("`retry_if`") && notes[0].contains("`classify`"), "{notes:?}");
    assert_eq!(notes[1], "null");
}

#[test]
fn a_retry_that_was_announced_and_that_on_retry_ends_is_a_warning() {
    #[fixed_delay_retry(4, "0", on_retry = |_| Err("no login"))]
    fn call() -> Result<(), &'static str> {
        Err("401")
    }
    let events = Events::collect(true);
    call().unwrap_err();
    assert_eq!(levels(&events), ["WARN retrying", "WARN gave up"]);
}

/// The error of a cut or a refusal does not say why the attempts ahead of it failed.
#[tokio::test(start_paused = true)]
async fn giving_up_with_an_error_of_our_own_names_the_failure_before_it() {
    use retry_runtime::{CircuitBreaker, Retries, RetryPolicy, RetryProfile, retrying};
    use std::{future::pending, io};
    use testkit::time::secs;

    const POLICY: RetryPolicy = RetryPolicy::fixed_delay(9, secs(1));
    static PROFILE: RetryProfile = RetryProfile::new("shop", POLICY).with_deadline(secs(10));
    static BREAKER: CircuitBreaker = CircuitBreaker::new();
    async fn hangs_at_last(work: &Flaky) -> io::Result<()> {
        work.run().map_err(|run| io::Error::other(format!("refusal {run}, password=x1")))?;
        pending().await
    }
    let events = Events::collect(true);

    let work = Flaky::new(6);
    retrying!(POLICY, deadline = "10s", async { hangs_at_last(&work).await }).await.unwrap_err();

    let (work, mut retries) = (Flaky::new(2), Retries::from_profile(&PROFILE));
    while let Err(error) = retries.attempt(hangs_at_last(&work)).await {
        let Ok(wait) = retries.failed_with(&error) else { break };
        wait.await;
    }

    let work = Flaky::new(1);
    let call = retrying!(POLICY, breaker = &BREAKER, async { hangs_at_last(&work).await });
    assert!(tokio::join!(biased; call, async { BREAKER.hold_open() }).0.is_err());

    let work = Flaky::always();
    retrying!(POLICY, deadline = "1m", async { hangs_at_last(&work).await }).await.unwrap_err();

    let ends = events.json().into_iter().filter(|event| event["message"] == "gave up");
    assert_eq!(
        ends.map(|event| json!([event["reason"], event["previous_error"]])).collect::<Vec<_>>(),
        [
            json!(["max_elapsed", "refusal 6, password=***"]),
            json!(["max_elapsed", "refusal 2, password=***"]),
            json!(["circuit_open", "refusal 1, password=***"]),
            json!(["retries_exhausted", null]),
        ]
    );
}

#[test]
fn a_panic_is_logged_without_the_failure_before_it() {
    #[fixed_delay_retry(1, "0", catch_panics, context = ctx)]
    fn breaks() -> Result<(), &'static str> {
        if ctx.retry_count() == 0 { Err("down") } else { panic!("broken") }
    }
    let events = Events::collect(false);
    assert!(std::panic::catch_unwind(breaks).is_err());
    assert!(events.text().contains("gave up") && !events.text().contains("previous_error"));
}
