//! Lambda's rules, on the memory store under a paused clock.

use crate::log::{Log, logging};
use retry_host::{
    BoxError, Condition, DeadLetter, ErrorKind, InvocationContext, Invoker, InvokerBuilder,
};
use retry_runtime::{Classify, ClassifyExt, ErrorClass, RetryPolicy};
use serde_json::{Value, json};
use std::future::pending;
use std::time::Duration;
use testkit::time::{secs, timed};
use tokio::time::sleep;

type Builder = InvokerBuilder<String, BoxError, retry_host::NoStore>;

struct PanicsWhenDropped;

impl Drop for PanicsWhenDropped {
    fn drop(&mut self) {
        std::panic::resume_unwind(Box::new("boom"));
    }
}

/// Each letter of the event says what one attempt does. The last one repeats.
async fn timeline(
    script: &str,
    settings: impl FnOnce(Builder) -> Builder,
) -> (Vec<u64>, Value, Vec<DeadLetter>) {
    let (ages, records) = (Log::new(), Log::<Value>::new());
    let handler = logging!(ages, |script: String, context: InvocationContext| {
        match script.as_bytes()[ages.push(context.event_age().as_secs()).min(script.len()) - 1] {
            b'e' => Err("failed")?,
            b't' => Err("busy").throttled()?,
            b'x' => Err("bad event").permanent()?,
            b'h' => pending().await,
            b'd' => {
                let _held = PanicsWhenDropped;
                pending().await
            }
            b'p' => std::panic::resume_unwind(Box::new("boom")),
            _ => "done",
        }
    });
    let builder =
        Invoker::builder("resize", handler).on_success(records.clone()).on_failure(records.clone());
    let invoker = settings(builder).store(retry_host::Store::memory()).start().await.unwrap();
    invoker.invoke(script.to_owned()).await.unwrap();
    invoker.drained().await.unwrap();
    let [record] = &records.all()[..] else { panic!("{:?}", records.all()) };
    (ages.all(), record.clone(), invoker.dead_letters(None, 10).await.unwrap())
}

fn ending(record: &Value) -> Value {
    let request = &record["requestContext"];
    json!([
        request["condition"],
        request["approximateInvokeCount"],
        record["responsePayload"]["errorType"]
    ])
}

fn aged(seconds: u64) -> impl FnOnce(Builder) -> Builder {
    move |builder| builder.policy(RetryPolicy::lambda().with_max_elapsed(secs(seconds)))
}

#[tokio::test(start_paused = true)]
async fn errors_panics_and_timeouts_are_retried_after_60_and_120_seconds() {
    for (script, expected, error_type) in [
        ("e", [0, 60, 180], "Error"),
        ("p", [0, 60, 180], "Runtime.Panic"),
        ("h", [0, 63, 186], "Sandbox.Timedout"),
        ("d", [0, 63, 186], "Runtime.Panic"),
    ] {
        let (ages, record, letters) = timeline(script, |builder| builder.timeout(secs(3))).await;
        assert_eq!(
            (ages, ending(&record)),
            (expected.to_vec(), json!(["RetriesExhausted", 3, error_type]))
        );
        assert_eq!(
            (letters[0].condition(), letters[0].error_code()),
            (Condition::RetriesExhausted, 200)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn throttles_use_up_no_retry() {
    let (ages, record, letters) = timeline("ttetet.", |builder| builder).await;
    assert_eq!(
        (ages, ending(&record), letters.len()),
        (vec![0, 1, 3, 63, 67, 187, 195], json!(["Success", 7, null]), 0)
    );

    let (ages, record, letters) = timeline("t", |builder| builder).await;
    assert_eq!(
        (ages.last(), ending(&record)),
        (Some(&21_511), json!(["EventAgeExceeded", 80, "Error"]))
    );
    assert_eq!(letters[0].error_code(), 429);
}

#[tokio::test(start_paused = true)]
async fn a_record_and_its_dead_letter_give_the_same_error_code() {
    for (is_throttled, expected) in [(false, 200), (true, 429)] {
        let handler = move |(): (), _: InvocationContext| async move {
            let class = if is_throttled { ErrorClass::Throttled } else { ErrorClass::Transient };
            Err::<(), _>("busy").classified_by(|_| class)
        };
        // The first delivery fails, so the code must outlast the record's wait in the store.
        let codes = Log::new();
        let destination = logging!(codes, |record: retry_host::InvocationRecord| {
            if codes.push(record.error_code()) == 1 {
                Err("not yet")?;
            }
        });
        let invoker = Invoker::builder("resize", handler).on_failure(destination);
        let invoker = invoker.store(retry_host::Store::memory()).start().await.unwrap();
        invoker.invoke(()).await.unwrap();
        invoker.drained().await.unwrap();
        assert_eq!(codes.all(), [Some(expected); 2]);
        assert_eq!(invoker.dead_letters(None, 1).await.unwrap()[0].error_code(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_age_check_looks_ahead_and_keeps_the_last_error() {
    assert_eq!(ending(&timeline("e", aged(60)).await.1), json!(["EventAgeExceeded", 1, "Error"]));
    assert_eq!(ending(&timeline("e", aged(90)).await.1), json!(["EventAgeExceeded", 2, "Error"]));
    assert_eq!(
        ending(&timeline("h", aged(90)).await.1),
        json!(["EventAgeExceeded", 1, "Sandbox.Timedout"])
    );
}

#[tokio::test(start_paused = true)]
async fn classes_come_from_marks_or_from_the_classifier() {
    assert_eq!(timeline("x", |builder| builder).await.0, [0]);
    assert_eq!(
        timeline("x", |builder| builder.classify(|_| ErrorClass::Transient)).await.0,
        [0, 60, 180]
    );
    assert_eq!(
        timeline("e.", |builder| builder.classify(|_| ErrorClass::RetryAfter(secs(900)))).await.0,
        [0, 900]
    );
    assert_eq!(
        timeline("te", |builder| builder.policy(RetryPolicy::schedule(&[secs(5), secs(7)])))
            .await
            .0,
        [0, 5, 12]
    );
}

#[tokio::test(start_paused = true)]
async fn concurrency_zero_runs_nothing() {
    let (ages, record, letters) = timeline(".", |builder| builder.concurrency(0)).await;
    assert_eq!((ages.len(), ending(&record)), (0, json!(["ZeroReservedConcurrency", 0, null])));
    assert!(record.get("responseContext").is_none() && record.get("responsePayload").is_none());
    assert_eq!(
        (letters[0].condition(), letters[0].error_code()),
        (Condition::ZeroReservedConcurrency, 429)
    );
}

#[tokio::test(start_paused = true)]
async fn an_event_can_age_out_without_running() {
    let failures = Log::<Value>::new();
    let slow = async |_: u8, _: InvocationContext| {
        sleep(secs(70)).await;
        Ok::<(), BoxError>(())
    };
    let builder = Invoker::builder("f", slow)
        .concurrency(1)
        .timeout(Duration::MAX)
        .on_failure(failures.clone());
    let invoker = builder
        .policy(RetryPolicy::lambda().with_max_elapsed(secs(60)))
        .store(retry_host::Store::memory())
        .start()
        .await
        .unwrap();
    tokio::try_join!(invoker.invoke(1), invoker.invoke(2)).unwrap();
    invoker.drained().await.unwrap();
    let [record] = &failures.all()[..] else { panic!() };
    assert_eq!(
        (&record["requestPayload"], ending(record)),
        (&json!(2), json!(["EventAgeExceeded", 0, null]))
    );
    assert!(record.get("responseContext").is_none());
}

#[tokio::test(start_paused = true)]
async fn concurrency_is_a_limit_and_a_waiting_event_holds_no_slot() {
    let handler = async |fails: bool, context: InvocationContext| {
        sleep(secs(10)).await;
        if fails && context.retry_count() == 0 { Err("once") } else { Ok(()) }
    };
    let invoker = Invoker::builder("f", handler)
        .concurrency(2)
        .store(retry_host::Store::memory())
        .start()
        .await
        .unwrap();
    for fails in [true, true].into_iter().chain([false; 14]) {
        invoker.invoke(fails).await.unwrap();
    }
    assert_eq!(timed(invoker.drained()).await.1, secs(90));
}

#[tokio::test(start_paused = true)]
async fn shutdown_lets_attempts_finish_and_delivers_their_records() {
    let successes = Log::<Value>::new();
    let handler = async |seconds: u64, _: InvocationContext| {
        sleep(secs(seconds)).await;
        Ok::<(), BoxError>(())
    };
    let invoker = Invoker::builder("f", handler)
        .concurrency(2)
        .on_success(successes.clone())
        .store(retry_host::Store::memory())
        .start()
        .await
        .unwrap();
    for seconds in [4, 20, 1] {
        invoker.invoke(seconds).await.unwrap();
    }
    let (drained, (left, elapsed)) = tokio::join!(invoker.drained(), timed(invoker.shutdown()));
    assert_eq!((left.unwrap(), elapsed, successes.all().len()), (vec![20, 1], secs(10), 1));
    assert_eq!(drained.unwrap_err().kind(), ErrorKind::ShutDown);
    assert!(invoker.shutdown().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn bad_events_and_settings_are_refused() {
    let builder = |name: &str| {
        Invoker::builder(name, async |_: Value, _: InvocationContext| Ok::<(), BoxError>(()))
    };
    let invoker = builder("f").store(retry_host::Store::memory()).start().await.unwrap();
    invoker.invoke("x".repeat((1 << 20) - 2).into()).await.unwrap();
    let error = invoker.invoke("x".repeat((1 << 20) - 1).into()).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.classify()),
        (ErrorKind::PayloadTooLarge, ErrorClass::Permanent)
    );
    assert!(error.to_string().contains("1048577 bytes, over the limit of 1048576"));

    let keyed = async |_: std::collections::BTreeMap<(u8, u8), u8>, _: InvocationContext| {
        Ok::<(), BoxError>(())
    };
    let invoker =
        Invoker::builder("f", keyed).store(retry_host::Store::memory()).start().await.unwrap();
    assert_eq!(
        invoker.invoke([((1, 2), 3)].into()).await.unwrap_err().kind(),
        ErrorKind::InvalidPayload
    );

    for (builder, named) in [
        (builder(""), "name"),
        (builder("a\nb"), r#""a\nb""#),
        (builder("f").capacity(0), "`capacity`"),
        (builder("f").timeout(secs(0)), "`timeout`"),
    ] {
        let error = builder.store(retry_host::Store::memory()).start().await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidSetting && error.to_string().contains(named),
            "{error}"
        );
    }
}
