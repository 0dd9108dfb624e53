use backon::{ExponentialBuilder, Retryable};
use retry_runtime::{Classify, ErrorClass};
use std::error::Error;
use std::time::Duration;

pub async fn with_retries<T, E, F>(name: &str, call: impl Fn() -> F) -> Result<T, E>
where
    F: Future<Output = Result<T, E>>,
    E: Classify + Error,
{
    call.retry(ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)))
        .when(|error| error.classify() != ErrorClass::Permanent)
        .notify(|error, wait| tracing::warn!(function = name, %error, ?wait, "retrying"))
        .await
}
