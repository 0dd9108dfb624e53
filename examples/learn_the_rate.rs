//! A profile's limiter learns the rate of a real HTTP server on loopback, which allows 100 requests a
//! second. Twenty tasks make 400 calls, without the limiter and with it.
//!
//! ```toml
//! [dependencies]
//! anyhow = "1"
//! axum = "0.8"
//! futures-util = "0.3"
//! reqwest = { version = "0.13", default-features = false }
//! retry-runtime = { git = "<URL>", features = ["reqwest-0-13"] }
//! tokio = { version = "1", features = ["macros", "net", "rt-multi-thread"] }
//! ```

use axum::{Router, extract::State, http::StatusCode, routing::get};
use futures_util::{StreamExt, stream};
use retry_runtime::{HttpError, Limiter, ResponseExt, RetryPolicy, RetryProfile, retry};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const POLICY: RetryPolicy =
    RetryPolicy::exponential_backoff(5, Duration::from_millis(20), Duration::from_secs(1));
static PLAIN: RetryProfile = RetryProfile::new("plain retries", POLICY);
static LIMITED: RetryProfile =
    RetryProfile::new("with a limiter", POLICY).with_limiter(Limiter::new());

#[retry(profile = profile)]
async fn fetch(
    profile: &RetryProfile,
    client: &reqwest::Client,
    url: &str,
) -> Result<(), HttpError> {
    client.get(url).send().await?.check_status().map(drop)
}

/// Gains 100 tokens a second, and holds 20.
struct Bucket {
    tokens: f64,
    filled_at: Instant,
    requests: u32,
}

async fn answer(State(bucket): State<Arc<Mutex<Bucket>>>) -> StatusCode {
    let mut bucket = bucket.lock().unwrap();
    let tokens = (bucket.tokens + 100.0 * bucket.filled_at.elapsed().as_secs_f64()).min(20.0);
    let is_allowed = tokens >= 1.0;
    *bucket = Bucket {
        tokens: tokens - f64::from(is_allowed),
        filled_at: Instant::now(),
        requests: bucket.requests + 1,
    };
    if is_allowed { StatusCode::OK } else { StatusCode::TOO_MANY_REQUESTS }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    for profile in [&PLAIN, &LIMITED] {
        let bucket =
            Arc::new(Mutex::new(Bucket { tokens: 20.0, filled_at: Instant::now(), requests: 0 }));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let app = Router::new().route("/", get(answer)).with_state(Arc::clone(&bucket));
        tokio::spawn(axum::serve(listener, app).into_future());

        let calls =
            stream::iter(0..400).map(|_| fetch(profile, &client, &url)).buffer_unordered(20);
        let failed = calls.filter(|result| std::future::ready(result.is_err())).count().await;
        println!(
            "{}: {} requests, {failed} failed calls",
            profile.name(),
            bucket.lock().unwrap().requests
        );
    }
    if let Some(rate) = LIMITED.limiter().and_then(Limiter::rate) {
        println!("the limiter is at {rate:.0} requests a second");
    }
    Ok(())
}
