#![deny(deprecated)]

use retry_runtime::{CircuitBreaker, RetryBudget, exponential_backoff_retry, fixed_delay_retry};

#[fixed_delay_retry(4, "10s", budget = RetryBudget::new(1, 0.0))]
async fn inline_budget() -> Result<(), ()> {
    Ok(())
}

#[exponential_backoff_retry(1000, "0", "30s")]
async fn zero_minimum() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", context = ctx)]
async fn shadowed(ctx: u8) -> Result<u32, ()> {
    Ok(ctx.retry_count())
}

#[allow(deprecated)]
#[exponential_backoff_retry(1000, "0", "30s", budget = RetryBudget::new(1, 0.0))]
async fn allowed() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", breaker = &CircuitBreaker::new().with_minimum_attempts(5))]
async fn inline_breaker() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
