//! The process that `tests/faults.rs` kills: `fault_worker STORE FOLDER produce|poison|finish`.
//!
//! It prints each event that the store has accepted.

use retry_host::{BoxError, InvocationContext, Invoker, JsonLines};
use retry_runtime::RetryPolicy;
use std::path::Path;
use std::time::Duration;
use tokio::time::sleep;

const POISON: u32 = u32::MAX;

/// A multiple of 10 always fails, and a multiple of 3 fails once.
async fn handle(number: u32, context: InvocationContext) -> Result<u32, BoxError> {
    if number == POISON {
        std::process::exit(9);
    }
    sleep(Duration::from_millis(fastrand::u64(..20))).await;
    if number.is_multiple_of(10) || (number.is_multiple_of(3) && context.retry_count() == 0) {
        return Err("scripted".into());
    }
    Ok(number)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let [_, location, folder, role] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: fault_worker STORE FOLDER produce|poison|finish".into());
    };
    let invoker = Invoker::builder("faults", handle)
        .store(testkit::database::open(location).await?)
        .policy(RetryPolicy::fixed_delay(2, Duration::from_millis(20)))
        .timeout(Duration::from_secs(1))
        .on_success(JsonLines::open(Path::new(folder).join("successes")).await?)
        .on_failure(JsonLines::open(Path::new(folder).join("failures")).await?)
        .start()
        .await?;
    let numbers = match role.as_str() {
        "produce" => 1..=5000,
        "poison" => POISON..=POISON,
        _ => return Ok(invoker.drained().await?),
    };
    for number in numbers {
        if let Ok(request_id) = invoker.invoke(number).await {
            println!("{request_id} {number}");
        }
        sleep(Duration::from_millis(4)).await;
    }
    Ok(invoker.drained().await?)
}
