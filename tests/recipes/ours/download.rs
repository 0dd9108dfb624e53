use reqwest::{Client, StatusCode};
use retry_runtime::{HttpError, ResponseExt, exponential_backoff_retry};

#[exponential_backoff_retry(3, "1s", "30s", progress = file.len())]
pub async fn download(client: &Client, url: &str, file: &mut Vec<u8>) -> Result<(), HttpError> {
    let request = client.get(url).header("range", format!("bytes={}-", file.len()));
    let mut response = request.send().await?.check_status()?;
    if response.status() != StatusCode::PARTIAL_CONTENT {
        file.clear(); // The server is sending it all again.
    }
    while let Some(chunk) = response.chunk().await? {
        file.extend_from_slice(&chunk);
    }
    Ok(())
}
