//! An HTTP client that honours 429 and `Retry-After`, and stops at once on a 400.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use retry_runtime::{Classify, ErrorClass, classify, exponential_backoff_retry};
use std::sync::atomic::{AtomicBool, Ordering};
use testkit::loopback;

#[derive(Debug, Classify, thiserror::Error)]
enum ApiError {
    #[error(transparent)]
    #[classify(with = classify::reqwest)]
    Transport(#[from] reqwest::Error),
    #[error("the server answered {0}")]
    Status(StatusCode, #[classify(with = |class| *class)] ErrorClass),
}

#[exponential_backoff_retry(5, "100ms", "10s",
    on_retry = |event| println!("  waiting {:?}", event.delay()))]
async fn fetch(client: &reqwest::Client, url: &str) -> Result<String, ApiError> {
    let response = client.get(url).send().await?;
    let status = response.status();
    println!("GET {}: {status}", response.url().path());
    if !status.is_success() {
        let hint = response.headers().get("retry-after").and_then(|value| value.to_str().ok());
        return Err(ApiError::Status(status, classify::http(status.as_u16(), hint)));
    }
    Ok(response.text().await?)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    static BUSY: AtomicBool = AtomicBool::new(true);
    let limited = async || {
        if BUSY.swap(false, Ordering::Relaxed) {
            return Err((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]));
        }
        Ok("your report")
    };
    let app =
        Router::new().route("/limited", get(limited)).route("/bad", get(StatusCode::BAD_REQUEST));
    let (url, client) = (loopback::serve(app).await?, loopback::client()?);

    for path in ["/limited", "/bad"] {
        println!("result: {:?}", fetch(&client, &format!("{url}{path}")).await);
    }
    Ok(())
}
