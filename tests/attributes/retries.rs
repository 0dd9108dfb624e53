//! `Retries`.

use retry_runtime::ErrorClass::{Permanent, RetryAfter, Transient};
use retry_runtime::{ClassifyExt, LogLevel, Retries, RetryBudget, RetryPolicy, StopReason};
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use testkit::events::Events;
use testkit::time::{secs, timed};

const POLICY: RetryPolicy =
    RetryPolicy::exponential_backoff(3, secs(1), secs(60)).with_multiplier(2.0);

fn fail(retries: &mut Retries) -> Result<u64, StopReason> {
    retries.failed(Transient, "down").map(|wait| wait.duration().as_secs())
}

#[test]
fn follows_the_policy_and_starts_afresh() {
    let mut retries = Retries::new(POLICY);
    for start_afresh in [Retries::succeeded, Retries::reset] {
        let waits = [(); 5].map(|()| fail(&mut retries));
        let exhausted = Err(StopReason::RetriesExhausted);
        assert_eq!(
            (waits, retries.retry_count()),
            ([Ok(1), Ok(2), Ok(4), exhausted, exhausted], 3)
        );
        start_afresh(&mut retries);
        assert_eq!(retries.retry_count(), 0);
    }
    assert_eq!(retries.failed(RetryAfter(secs(30)), 1).unwrap().duration(), secs(30));
    assert_eq!(retries.failed(Permanent, 2).unwrap_err(), StopReason::Permanent);
}

#[tokio::test(start_paused = true)]
async fn time_counts_from_the_first_failure_since_it_started_afresh() {
    let mut retries = Retries::new(POLICY.with_max_elapsed(secs(7)));
    for _ in 0..2 {
        tokio::time::sleep(secs(3600)).await;
        let outage = async {
            loop {
                match retries.failed(Transient, "down") {
                    Ok(wait) => wait.await,
                    Err(reason) => break reason,
                }
            }
        };
        assert_eq!(timed(outage).await, (StopReason::MaxElapsed, secs(3)));
        retries.succeeded();
    }
}

#[tokio::test(start_paused = true)]
async fn blocked_time_counts_under_a_paused_clock() {
    let delay = Duration::from_millis(2);
    let mut retries = Retries::new(RetryPolicy::fixed_delay(9, delay).with_max_elapsed(delay * 2));
    retries.failed(Transient, "down").unwrap().block();
    assert_eq!(fail(&mut retries), Err(StopReason::MaxElapsed));
}

#[test]
fn clones_share_a_budget_that_a_success_refills() {
    static BUDGET: RetryBudget = RetryBudget::new(1, 1.0);
    let shared = Arc::new(RetryBudget::new(1, 1.0));
    for mut first in
        [Retries::new(POLICY).with_budget(&BUDGET), Retries::new(POLICY).with_budget(shared)]
    {
        let mut second = first.clone();
        assert_eq!((fail(&mut first), fail(&mut second)), (Ok(1), Err(StopReason::BudgetEmpty)));
        first.reset();
        assert_eq!(fail(&mut second), Err(StopReason::BudgetEmpty));
        first.succeeded();
        assert_eq!(fail(&mut second), Ok(1));
    }
}

#[test]
fn finds_the_class_of_a_dyn_error() {
    let mut retries = Retries::new(POLICY);
    let hinted = anyhow::Error::from(Err::<(), _>("busy").retry_after(secs(9)).unwrap_err());
    assert_eq!(retries.failed_with(hinted.as_ref()).unwrap().duration(), secs(9));
    assert_eq!(retries.failed_with(&std::fmt::Error).unwrap().duration(), secs(2));
}

#[test]
fn reports_under_its_name_and_level_or_else_its_place() {
    let events = Events::collect(true);
    let named = Retries::new(POLICY).with_name(String::from("watch")).with_level(LogLevel::Info);
    let (unnamed, line) = (Retries::new(POLICY), line!());
    for mut retries in [named, unnamed] {
        retries.succeeded();
        fail(&mut retries).unwrap();
        retries.succeeded();
    }
    let place = format!("{}:{line}", file!());
    let seen = events.json().into_iter();
    let seen = seen.map(|event| json!([event["function"], event["level"], event["message"]]));
    assert_eq!(
        seen.collect::<Vec<_>>(),
        [
            json!(["watch", "INFO", "retrying"]),
            json!(["watch", "INFO", "recovered"]),
            json!([place, "WARN", "retrying"]),
            json!([place, "INFO", "recovered"]),
        ]
    );
}
