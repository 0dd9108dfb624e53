use reqwest::Client;
use retry_runtime::{HttpError, ResponseExt, fixed_delay_retry};

#[fixed_delay_retry(5, "100ms", on_retry = |_| endpoints.rotate_left(1))]
pub async fn status(client: &Client, endpoints: &mut [String]) -> Result<String, HttpError> {
    Ok(client.get(&endpoints[0]).send().await?.check_status()?.text().await?)
}
