//! An annotated handler calls a real HTTP server that fails twice.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use retry_runtime::exponential_backoff_retry;
use std::sync::atomic::{AtomicU32, Ordering};
use testkit::loopback;

#[exponential_backoff_retry(5, "500ms", "00:00:10",
    context = ctx,
    on_retry = |event| println!("  waiting {:.2?}", event.delay()))]
async fn fetch(client: &reqwest::Client, url: String) -> reqwest::Result<String> {
    let response = client.get(url).send().await?;
    println!("attempt {}: {}", ctx.retry_count() + 1, response.status());
    response.error_for_status()?.text().await
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    static REQUESTS: AtomicU32 = AtomicU32::new(0);
    let flaky = async || match REQUESTS.fetch_add(1, Ordering::Relaxed) {
        0 | 1 => Err(StatusCode::SERVICE_UNAVAILABLE),
        _ => Ok("hello"),
    };
    let url = loopback::serve(Router::new().route("/", get(flaky))).await?;

    println!("the server said: {}", fetch(&loopback::client()?, url).await?);
    Ok(())
}
