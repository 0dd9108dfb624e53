use retry_runtime::{CircuitBreaker, RetryBudget, fixed_delay_retry};
use std::io;
use std::time::Duration;

static PERCENT: CircuitBreaker = CircuitBreaker::new().with_failure_ratio(50.0);
static NO_MINIMUM: CircuitBreaker = CircuitBreaker::new().with_minimum_attempts(0);
static NO_BREAK: CircuitBreaker = CircuitBreaker::new().with_break_duration(Duration::ZERO);

const CONSTANT: CircuitBreaker = CircuitBreaker::new();

#[fixed_delay_retry(4, "10s", breaker = &CONSTANT)]
async fn new_at_each_use() -> io::Result<()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", breaker = breaker)]
async fn without_conversion(breaker: &CircuitBreaker) -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", breaker = budget)]
async fn not_a_breaker(budget: &RetryBudget) -> io::Result<()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", hedge = "50ms")]
async fn not_clone(file: std::fs::File) -> io::Result<()> {
    file.sync_all()
}

const B: CircuitBreaker = CircuitBreaker::new();

struct Client;

impl Client {
    const BREAKER: CircuitBreaker = CircuitBreaker::new();

    #[fixed_delay_retry(4, "10s", breaker = &B)]
    async fn with_a_short_name() -> io::Result<()> {
        Ok(())
    }

    #[fixed_delay_retry(4, "10s", breaker = &Self::BREAKER)]
    async fn with_an_associated_constant() -> io::Result<()> {
        Ok(())
    }
}

fn main() {}
