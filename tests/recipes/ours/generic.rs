use retry_runtime::{Classify, exponential_backoff_retry};
use std::error::Error;

#[exponential_backoff_retry(3, "200ms", "10s", name = name)]
pub async fn with_retries<T, E, F>(name: &str, call: impl Fn() -> F) -> Result<T, E>
where
    F: Future<Output = Result<T, E>>,
    E: Classify + Error,
{
    call().await
}
