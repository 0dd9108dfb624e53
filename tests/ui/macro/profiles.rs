use retry_runtime::{RetryPolicy, RetryProfile, fixed_delay_retry, retry};
use std::io;

pub static ORDERS: RetryProfile = RetryProfile::new("orders", RetryPolicy::lambda());

#[retry(profile = ORDERS)]
fn blocking() -> io::Result<()> {
    Ok(())
}

#[retry(profile = RetryProfile::new("orders", RetryPolicy::lambda()))]
async fn made_in_the_option() -> io::Result<()> {
    Ok(())
}

#[fixed_delay_retry(4, "1s", limiter = retry_runtime::Limiter::new())]
async fn limiter_made_in_the_option() -> io::Result<()> {
    Ok(())
}

#[fixed_delay_retry(4, "1s", backoff = [])]
async fn two_curves() -> io::Result<()> {
    Ok(())
}

#[retry(backoff = [], hedge = "1s")]
async fn hedged_backoff() -> io::Result<()> {
    Ok(())
}

fn main() {}
