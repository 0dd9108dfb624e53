use retry_runtime::{exponential_backoff_retry, fixed_delay_retry};

#[fixed_delay_retry(max_retry_cuont = 4, delay_interval = "10s")]
async fn misspelt() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(maxRetryCount = 4, delayInterval = "10s")]
async fn camel_case() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(max_retry_count: 4, delay_interval: "10s")]
async fn colon() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, delay = "10s")]
async fn shortened() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", when = |_| true)]
async fn synonym() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", catch_panic)]
async fn flag() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", kep(a))]
async fn list() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", zebra = 1)]
async fn unknown() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", ex = 1)]
async fn two_letters() -> Result<(), ()> {
    Ok(())
}

#[exponential_backoff_retry(4, delay_interval = "10s")]
async fn other_attribute() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", max_retry_count = 5)]
async fn value_twice() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", timeout = "1s", timeout = "2s")]
async fn option_twice() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", crate = retry_runtime, context = ctx, oops)]
fn context_still_resolves() -> Result<u32, ()> {
    Ok(ctx.retry_count())
}

fn caller() -> Result<u32, ()> {
    context_still_resolves()
}

fn main() {}
