//! The load that 100 calls put on a failing server, without a budget and with one.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use futures_util::future::join_all;
use retry_runtime::{RetryBudget, fixed_delay_retry};
use std::sync::atomic::{AtomicU32, Ordering};
use testkit::loopback;

static REQUESTS: AtomicU32 = AtomicU32::new(0);
static BUDGET: RetryBudget = RetryBudget::new(20, 0.1);

#[fixed_delay_retry(4, "50ms")]
async fn unbounded(client: &reqwest::Client, url: &str) -> reqwest::Result<reqwest::Response> {
    client.get(url).send().await?.error_for_status()
}

#[fixed_delay_retry(4, "50ms", budget = &BUDGET)]
async fn budgeted(client: &reqwest::Client, url: &str) -> reqwest::Result<reqwest::Response> {
    client.get(url).send().await?.error_for_status()
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let failing = async || {
        REQUESTS.fetch_add(1, Ordering::Relaxed);
        StatusCode::SERVICE_UNAVAILABLE
    };
    let url = loopback::serve(Router::new().route("/", get(failing))).await?;
    let client = loopback::client()?;

    join_all((0..100).map(|_| unbounded(&client, &url))).await;
    println!("without a budget the server saw {} requests", REQUESTS.swap(0, Ordering::Relaxed));
    join_all((0..100).map(|_| budgeted(&client, &url))).await;
    println!("with a budget the server saw {} requests", REQUESTS.load(Ordering::Relaxed));
    Ok(())
}
