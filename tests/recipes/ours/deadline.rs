use reqwest::Client;
use retry_runtime::{ResponseExt, exponential_backoff_retry};
use tokio::time::Instant;

#[exponential_backoff_retry(-1, "50ms", "2s", deadline = deadline)]
pub async fn price(client: &Client, url: &str, deadline: Instant) -> anyhow::Result<String> {
    Ok(client.get(url).send().await?.check_status()?.text().await?)
}
