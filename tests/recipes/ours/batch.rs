use reqwest::Client;
use retry_runtime::{ErrorClass, HttpError, ResponseExt, exponential_backoff_retry};

/// The server answers with the items that it did not take. Returns how many are left in `items`.
#[exponential_backoff_retry(3, "200ms", "10s", classify_ok = |left| (*left > 0).then_some(ErrorClass::Transient))]
pub async fn send(client: &Client, url: &str, items: &mut Vec<u64>) -> Result<usize, HttpError> {
    if !items.is_empty() {
        *items = client.post(url).json(items).send().await?.check_status()?.json().await?;
    }
    Ok(items.len())
}
