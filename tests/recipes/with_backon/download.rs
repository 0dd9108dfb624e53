use super::is_transient;
use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::{Client, StatusCode};
use std::time::Duration;

pub async fn download(client: &Client, url: &str, file: &mut Vec<u8>) -> reqwest::Result<()> {
    let builder = ExponentialBuilder::new().with_max_delay(Duration::from_secs(30));
    let (mut backoff, mut highest) = (builder.build(), file.len());
    loop {
        let outcome: reqwest::Result<()> = async {
            let request = client.get(url).header("range", format!("bytes={}-", file.len()));
            let mut response = request.send().await?.error_for_status()?;
            if response.status() != StatusCode::PARTIAL_CONTENT {
                file.clear();
            }
            while let Some(chunk) = response.chunk().await? {
                file.extend_from_slice(&chunk);
            }
            Ok(())
        }
        .await;
        if file.len() > highest {
            (backoff, highest) = (builder.build(), file.len());
        }
        match (&outcome, backoff.next()) {
            (Err(error), Some(wait)) if is_transient(error) => tokio::time::sleep(wait).await,
            _ => return outcome,
        }
    }
}
