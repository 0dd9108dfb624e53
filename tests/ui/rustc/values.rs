use retry_runtime::{exponential_backoff_retry, fixed_delay_retry};
use std::time::Duration;

const WIDE: i128 = 1 << 64;
const FLOAT: f64 = 0.5;
const DAY: &str = "24:00:00";
const FOREVER: Duration = Duration::MAX;

#[fixed_delay_retry(4, "10")]
fn days<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[exponential_backoff_retry(5, "00:04", "00:15:00")]
fn two_fields<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[fixed_delay_retry(-2, "10s")]
fn negative<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[fixed_delay_retry(99999999999999999999999, "10s")]
fn huge<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[fixed_delay_retry(u128::MAX, "10s")]
fn wraps_to_minus_one<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[fixed_delay_retry(WIDE, "10s")]
fn wraps_to_zero<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[fixed_delay_retry(FLOAT, "10s")]
fn float_count<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[exponential_backoff_retry(5, "1m", "10s")]
fn range<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[fixed_delay_retry(4, DAY)]
fn text_constant<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[exponential_backoff_retry(4, FOREVER, "1s")]
fn long_constant<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[fixed_delay_retry(4, WIDE)]
fn number_constant<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[fixed_delay_retry(4, "10s", timeout = "30")]
fn timeout<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[fixed_delay_retry(4, "10s", max_elapsed = DAY)]
fn max_elapsed<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

#[exponential_backoff_retry(5, "1s", "1m", multiplier = FLOAT)]
fn multiplier<T>() -> impl Future<Output = Result<(), std::io::Error>> {
    async { Ok(()) }
}

fn main() {}
