//! A handler whose policy comes from a `function.json`: the one beside this file, or the path given.

use retry_runtime::{RetryPolicy, retry};
use std::sync::LazyLock;

static POLICY: LazyLock<RetryPolicy> = LazyLock::new(|| {
    let beside = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/function_json/function.json");
    let path = std::env::args_os().nth(1).unwrap_or(beside.into());
    RetryPolicy::from_file(path).unwrap_or_else(|error| {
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
