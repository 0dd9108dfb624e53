use super::is_transient;
use backon::{ExponentialBuilder, Retryable};
use reqwest::Client;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

pub async fn price(client: &Client, url: &str, deadline: Instant) -> anyhow::Result<String> {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(Duration::from_secs(2))
        .without_max_times();
    let attempt = async || client.get(url).send().await?.error_for_status()?.text().await;
    Ok(timeout_at(deadline, attempt.retry(backoff).when(is_transient)).await??)
}
