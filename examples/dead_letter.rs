//! `fallback` sets aside the orders that cannot be processed, with the reason.
//!
//! ```toml
//! [dependencies]
//! anyhow = "1"
//! retry-runtime = { git = "<URL>" }
//! tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
//! ```

use retry_runtime::{ClassifyExt, StopReason, fixed_delay_retry};

struct DeadLetter {
    order: String,
    reason: StopReason,
    error: anyhow::Error,
}

// The body consumes `order`, and the fallback still gets it as it was passed.
#[fixed_delay_retry(2, "100ms", fallback = async |error, reason| {
    dead_letters.push(DeadLetter { order, reason, error });
    Ok(())
})]
async fn process(order: String, dead_letters: &mut Vec<DeadLetter>) -> anyhow::Result<()> {
    let quantity: u32 = order.parse().permanent()?;
    anyhow::ensure!(quantity <= 10, "the warehouse cannot supply {quantity} now");
    println!("shipped {}", order + " items");
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut dead_letters = Vec::new();
    for order in ["3", "many", "500"] {
        process(order.to_owned(), &mut dead_letters).await?;
    }
    for DeadLetter { order, reason, error } in dead_letters {
        println!("dead letter {order:?} ({reason}): {error}");
    }
    Ok(())
}
