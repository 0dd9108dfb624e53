//! The process that `tests/faults` kills: `fault_worker STORE FOLDER ROLE`.
//!
//! It prints each event that the store has accepted.

use retry_host::{BoxError, InvocationContext, Invoker, JsonLines, Store};
use retry_runtime::RetryPolicy;
use std::path::Path;
use std::time::Duration;
use tokio::time::sleep;

const POISON: u32 = u32::MAX;

/// A multiple of 10 always fails, and a multiple of 3 fails once.
async fn handle(number: u32, context: InvocationContext, hangs: bool) -> Result<u32, BoxError> {
    if hangs {
        std::future::pending::<()>().await;
    }
    if number == POISON {
        std::process::exit(9);
    }
    sleep(Duration::from_millis(u64::from(number * 7 % 20))).await;
    if number.is_multiple_of(10) || (number.is_multiple_of(3) && context.retry_count() == 0) {
        return Err("scripted".into());
    }
    Ok(number)
}

async fn open(location: &str) -> Result<Store, retry_host::Error> {
    #[cfg(feature = "postgres")]
    if location.starts_with("postgres://") {
        return Store::postgres(location).await;
    }
    Store::sqlite(location).await
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let [_, location, folder, role] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: fault_worker STORE FOLDER produce|hang|poison|finish".into());
    };
    let hangs = role == "hang" || role == "poison";
    let invoker = Invoker::builder("faults", move |number, context| handle(number, context, hangs))
        .store(open(location).await?)
        .policy(RetryPolicy::fixed_delay(2, Duration::from_millis(20)))
        .timeout(Duration::from_secs(if hangs { 86_400 } else { 2 }))
        .grace_period(Duration::ZERO)
        .on_success(JsonLines::open(Path::new(folder).join("successes")).await?)
        .on_failure(JsonLines::open(Path::new(folder).join("failures")).await?)
        .start()
        .await?;
    let numbers: Vec<u32> = match role.as_str() {
        "produce" => (1..=50_000).collect(),
        "hang" => (1..=16).collect(),
        "poison" => (1..=15).chain([POISON]).collect(),
        _ => Vec::new(),
    };
    for number in numbers {
        if let Ok(request_id) = invoker.invoke(number).await {
            println!("{request_id} {number}");
        }
        sleep(Duration::from_millis(4)).await;
    }
    if role != "poison" {
        invoker.drained().await?;
    }
    invoker.shutdown().await?;
    Ok(())
}
