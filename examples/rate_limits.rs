//! An HTTP client that honours 429 and `Retry-After`, and stops at once on a 400.
//!
//! ```toml
//! [dependencies]
//! anyhow = "1"
//! axum = "0.8"
//! reqwest = { version = "0.13", default-features = false }
//! retry-runtime = { git = "<URL>", features = ["reqwest-0-13"] }
//! tokio = { version = "1", features = ["macros", "net", "rt-multi-thread"] }
//! ```

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use retry_runtime::{HttpError, ResponseExt, exponential_backoff_retry};
use std::sync::atomic::{AtomicBool, Ordering};

#[exponential_backoff_retry(5, "100ms", "10s",
    on_retry = |event| println!("  waiting {:?}", event.delay()))]
async fn fetch(client: &reqwest::Client, url: &str) -> Result<String, HttpError> {
    let response = client.get(url).send().await?;
    println!("GET {}: {}", response.url().path(), response.status());
    Ok(response.check_status()?.text().await?)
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
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(async { axum::serve(listener, app).await });
    let client = reqwest::Client::builder().no_proxy().build()?;

    for path in ["/limited", "/bad"] {
        match fetch(&client, &format!("{url}{path}")).await {
            Ok(text) => println!("result: {text}"),
            Err(error) => println!("error: {error}"),
        }
    }
    Ok(())
}
