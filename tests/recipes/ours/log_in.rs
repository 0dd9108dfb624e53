use reqwest::{Client, StatusCode};
use retry_runtime::ErrorClass::{Permanent, Transient};
use retry_runtime::fixed_delay_retry;

pub struct Session {
    pub client: Client,
    pub base: String,
    pub token: String,
}

impl Session {
    #[fixed_delay_retry(1, "0", context = retry,
        classify = |error| if error.status() == Some(StatusCode::UNAUTHORIZED) { Transient } else { Permanent })]
    pub async fn get(&mut self, path: &str) -> reqwest::Result<String> {
        if retry.retry_count() > 0 {
            let response = self.client.post(format!("{}/login", self.base)).send().await?;
            self.token = response.error_for_status()?.text().await?;
        }
        let request = self.client.get(format!("{}{path}", self.base)).bearer_auth(&self.token);
        request.send().await?.error_for_status()?.text().await
    }
}
