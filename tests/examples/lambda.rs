//! The Lambda example, through the real `lambda_runtime` client, against a runtime API on loopback.

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{get, post};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use testkit::{example, loopback};

#[tokio::test]
async fn retries_within_the_deadline_and_then_reports_its_own_error() {
    let jobs = Arc::new(Mutex::new(vec![("second", 99), ("first", 1)]));
    let next = async move || {
        let job = jobs.lock().unwrap().pop();
        let Some((id, hangs)) = job else { return std::future::pending().await };
        let deadline =
            (SystemTime::now() + Duration::from_secs(3)).duration_since(UNIX_EPOCH).unwrap();
        let headers = [
            ("lambda-runtime-aws-request-id", id.to_owned()),
            ("lambda-runtime-deadline-ms", deadline.as_millis().to_string()),
        ];
        (headers, format!(r#"{{"hangs": {hangs}}}"#))
    };
    let (sender, mut results) = tokio::sync::mpsc::unbounded_channel();
    let result = move |Path((id, kind)): Path<(String, String)>, body: String| async move {
        sender.send(format!("{id} {kind} {body}")).unwrap();
        StatusCode::ACCEPTED
    };
    let api = Router::new()
        .route("/2018-06-01/runtime/invocation/next", get(next))
        .route("/2018-06-01/runtime/invocation/{id}/{kind}", post(result));
    let url = loopback::serve(api).await.unwrap();

    let mut function = example::command("lambda")
        .env("AWS_LAMBDA_RUNTIME_API", url)
        .env("AWS_LAMBDA_FUNCTION_NAME", "example")
        .env("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128")
        .env("AWS_LAMBDA_FUNCTION_VERSION", "1")
        .spawn()
        .unwrap();
    let both = async { [results.recv().await.unwrap(), results.recv().await.unwrap()] };
    let [first, second] = tokio::select! {
        both = both => both,
        status = function.wait() => panic!("the function ended: {status:?}"),
    };
    assert_eq!(first, r#"first response "first done in attempt 2""#);
    assert!(
        second.starts_with("second error") && second.contains("the attempt timed out"),
        "{second}"
    );
}
