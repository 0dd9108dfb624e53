//! The load that 100 calls put on a failing server, without a budget and with one.
//!
//! ```toml
//! [dependencies]
//! anyhow = "1"
//! axum = "0.8"
//! futures-util = "0.3"
//! reqwest = { version = "0.13", default-features = false }
//! retry-runtime = { git = "<URL>" }
//! tokio = { version = "1", features = ["macros", "net", "rt-multi-thread"] }
//! ```

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use futures_util::future::join_all;
use retry_runtime::{RetryBudget, fixed_delay_retry};
use std::sync::atomic::{AtomicU32, Ordering};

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
    let app = Router::new().route("/", get(failing));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(async { axum::serve(listener, app).await });
    let client = reqwest::Client::builder().no_proxy().build()?;

    join_all((0..100).map(|_| unbounded(&client, &url))).await;
    println!("without a budget the server saw {} requests", REQUESTS.swap(0, Ordering::Relaxed));
    join_all((0..100).map(|_| budgeted(&client, &url))).await;
    println!("with a budget the server saw {} requests", REQUESTS.load(Ordering::Relaxed));
    Ok(())
}
