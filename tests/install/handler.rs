//! A user's program with nothing but tokio and `retry-runtime`.

use retry_runtime::fixed_delay_retry;

#[fixed_delay_retry(4, "10ms", context = ctx)]
async fn greet(name: String) -> Result<(String, u32), String> {
    if ctx.retry_count() < 2 { Err(name) } else { Ok((name, ctx.retry_count())) }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    assert_eq!(greet("hello".to_owned()).await, Ok(("hello".to_owned(), 2)));
}
