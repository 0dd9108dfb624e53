use crate::log::{Log, logging};
use retry_host::{BoxError, Condition, InvocationContext, InvocationRecord, Invoker, JsonLines};
use retry_runtime::RetryPolicy;
use serde_json::Value;
use serde_json::value::RawValue;
use testkit::time::secs;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct MyError(String);

#[tokio::test]
async fn lambdas_records_in_a_json_lines_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("records.jsonl");
    std::fs::write(&path, r#"{"torn":"#).unwrap();
    let file = JsonLines::open(&path).await.unwrap();
    let handler = async |event: Box<RawValue>, _: InvocationContext| {
        if event.get().contains('7') { Err(MyError("failed\nhard".into())) } else { Ok(()) }
    };
    let builder = Invoker::builder("resize", handler).policy(RetryPolicy::fixed_delay(2, secs(0)));
    let invoker = builder
        .on_success(file.clone())
        .on_failure(file)
        .store(retry_host::Store::memory())
        .start()
        .await
        .unwrap();
    let mut ids = Vec::new();
    for event in ["{\r\n\"order\":7,\"a\":1e999}", "[]"] {
        ids.push(invoker.invoke(RawValue::from_string(event.into()).unwrap()).await.unwrap());
        invoker.drained().await.unwrap();
    }

    let text = std::fs::read_to_string(&path).unwrap();
    let [r#"{"torn":"#, failure, success] = text.lines().collect::<Vec<_>>()[..] else {
        panic!("{text}")
    };
    let without_time = |line: &str| {
        assert!(line[30..54].parse::<jiff::Timestamp>().is_ok() && &line[49..50] == ".", "{line}");
        format!("{}T{}", &line[..30], &line[54..]).replace(&ids[0], "ID").replace(&ids[1], "ID")
    };
    assert_eq!(
        without_time(failure),
        r#"{"version":"1.0","timestamp":"T","requestContext":{"requestId":"ID","functionArn":"resize","condition":"RetriesExhausted","approximateInvokeCount":3},"requestPayload":{"order":7,"a":1e999},"responseContext":{"statusCode":200,"executedVersion":"$LATEST","functionError":"Unhandled"},"responsePayload":{"errorType":"MyError","errorMessage":"failed\nhard"}}"#
    );
    assert_eq!(
        without_time(success),
        r#"{"version":"1.0","timestamp":"T","requestContext":{"requestId":"ID","functionArn":"resize","condition":"Success","approximateInvokeCount":1},"requestPayload":[],"responseContext":{"statusCode":200,"executedVersion":"$LATEST"},"responsePayload":null}"#
    );
    let record: InvocationRecord = serde_json::from_str(success).unwrap();
    assert_eq!((record.condition(), record.response_payload()), (Condition::Success, Some("null")));
}

#[tokio::test]
async fn a_file_that_cannot_be_written_is_refused_at_once() {
    let error = JsonLines::open("no/such/folder.jsonl").await.unwrap_err().to_string();
    assert!(error.starts_with("cannot write no/such/folder.jsonl"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_destination_that_fails_panics_or_hangs_is_tried_again_without_rerunning_the_handler() {
    let (runs, tries) = (Log::new(), Log::new());
    let destination = logging!(tries, |_: InvocationRecord| match tries.push(()) {
        1 => Err("down")?,
        2 => std::panic::resume_unwind(Box::new("boom")),
        3 => std::future::pending().await,
        _ => (),
    });
    let handler = logging!(runs, |(): (), _: InvocationContext| runs.push(()));
    let invoker = Invoker::builder("f", handler)
        .on_success(destination)
        .store(retry_host::Store::memory())
        .start()
        .await
        .unwrap();
    invoker.invoke(()).await.unwrap();
    invoker.drained().await.unwrap();
    assert_eq!((runs.all().len(), tries.all().len()), (1, 4));
}

#[tokio::test(start_paused = true)]
async fn long_messages_and_results_are_bounded() {
    let failures = Log::<Value>::new();
    let handler = async |fails: bool, _: InvocationContext| -> Result<String, BoxError> {
        if fails { Err("€".repeat(100_000).into()) } else { Ok("x".repeat(6 << 20)) }
    };
    let invoker = Invoker::builder("f", handler)
        .on_success(Log::<Value>::new())
        .on_failure(failures.clone())
        .store(retry_host::Store::memory())
        .start()
        .await
        .unwrap();
    tokio::try_join!(invoker.invoke(false), invoker.invoke(true)).unwrap();
    invoker.drained().await.unwrap();
    let [large, long] = &failures.all()[..] else { panic!() };
    assert_eq!(large["responsePayload"]["errorType"], "Function.ResponseSizeTooLarge");
    assert_eq!(long["responsePayload"]["errorMessage"], "€".repeat(10_922));
    assert_eq!(invoker.dead_letters(None, 10).await.unwrap()[1].error_message(), "€".repeat(341));
}
