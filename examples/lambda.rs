//! A `lambda_runtime` handler that retries within its invocation's deadline.
//!
//! It needs a runtime API: Lambda itself, or an emulator such as `cargo lambda watch`.
//!
//! ```toml
//! [dependencies]
//! lambda_runtime = "1"
//! retry-runtime = { git = "<URL>" }
//! serde = { version = "1", features = ["derive"] }
//! tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
//! ```

use lambda_runtime::{Error, LambdaEvent, service_fn};
use retry_runtime::exponential_backoff_retry;
use serde::Deserialize;
use std::time::{Duration, SystemTime};

#[derive(Clone, Deserialize)]
struct Job {
    /// How many attempts hang, to stand in for a slow dependency.
    hangs: u32,
}

fn time_left(event: &LambdaEvent<Job>) -> Duration {
    event.context.deadline().duration_since(SystemTime::now()).unwrap_or_default()
}

// The last attempt starts before 2/3 of the time and lasts at most 1/4, so the handler reports its
// own error rather than being killed.
#[exponential_backoff_retry(-1, "50ms", "1s",
    timeout = time_left(&event) / 4,
    max_elapsed = time_left(&event) * 2 / 3,
    context = ctx)]
async fn handler(event: LambdaEvent<Job>) -> Result<String, Error> {
    let (job, invocation) = event.into_parts();
    if ctx.retry_count() < job.hangs {
        std::future::pending::<()>().await;
    }
    Ok(format!("{} done in attempt {}", invocation.request_id, ctx.retry_count() + 1))
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    lambda_runtime::run(service_fn(handler)).await
}
