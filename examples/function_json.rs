//! A handler whose policy comes from a `function.json`: the path given, or else the sample below.
//!
//! ```toml
//! [dependencies]
//! retry-runtime = { git = "<URL>", features = ["json"] }
//! tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
//! ```

use retry_runtime::{RetryPolicy, retry};
use std::sync::LazyLock;

const SAMPLE: &str = r#"{
  "bindings": [{ "name": "timer", "type": "timerTrigger", "direction": "in", "schedule": "0 */5 * * * *" }],
  "retry": {
    "strategy": "exponentialBackoff",
    "maxRetryCount": 5,
    "minimumInterval": "00:00:00.100",
    "maximumInterval": "00:00:10"
  }
}"#;

static POLICY: LazyLock<RetryPolicy> = LazyLock::new(|| {
    let policy = match std::env::args_os().nth(1) {
        Some(path) => RetryPolicy::from_file(path),
        None => RetryPolicy::from_json(SAMPLE),
    };
    policy.unwrap_or_else(|error| {
        eprintln!("{error}");
        std::process::exit(1)
    })
});

#[retry(POLICY, context = ctx, max_elapsed = "5s")]
async fn handler() -> Result<u32, &'static str> {
    if ctx.retry_count() < 2 { Err("not yet") } else { Ok(ctx.retry_count()) }
}

#[tokio::main]
async fn main() {
    // Reading the policy at the start finds a bad file before the first call does.
    println!("{}", *POLICY);
    match handler().await {
        Ok(retries) => println!("succeeded after {retries} retries"),
        Err(error) => println!("gave up: {error}"),
    }
}
