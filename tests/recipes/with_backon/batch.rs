use super::is_transient;
use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::Client;
use std::time::Duration;

pub async fn send(client: &Client, url: &str, items: &mut Vec<u64>) -> reqwest::Result<usize> {
    let mut backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).build();
    loop {
        let outcome: reqwest::Result<usize> = async {
            if !items.is_empty() {
                let response = client.post(url).json(items).send().await?;
                *items = response.error_for_status()?.json().await?;
            }
            Ok(items.len())
        }
        .await;
        match backoff.next() {
            Some(wait) if outcome.as_ref().map_or_else(is_transient, |left| *left > 0) => {
                tokio::time::sleep(wait).await;
            }
            _ => return outcome,
        }
    }
}
