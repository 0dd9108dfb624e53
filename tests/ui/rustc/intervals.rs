use retry_runtime::{exponential_backoff_retry, fixed_delay_retry};

#[exponential_backoff_retry(5, "%MIN_INTERVAL%", "15 minutes")]
fn app_setting<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[exponential_backoff_retry(5, "1min", "1 month")]
fn month<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[exponential_backoff_retry(5, "PT10S", "P1M")]
fn minute_without_t<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[fixed_delay_retry(4, "1M")]
fn minute_or_month<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

fn main() {}
