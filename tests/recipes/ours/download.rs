use retry_runtime::{Download, Retries, RetryPolicy};
use std::{io::Write, time::Duration};

pub async fn download(
    client: &reqwest::Client,
    url: &str,
    file: &mut impl Write,
) -> anyhow::Result<()> {
    let policy =
        RetryPolicy::exponential_backoff(3, Duration::from_secs(1), Duration::from_secs(30));
    let mut body = Download::new(client.get(url), Retries::new(policy));
    while let Some(chunk) = body.chunk().await? {
        file.write_all(&chunk)?;
    }
    Ok(())
}
