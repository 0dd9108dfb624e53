use backon::{ConstantBuilder, RetryableWithContext};
use reqwest::{Client, StatusCode};
use std::time::Duration;

pub struct Session {
    pub client: Client,
    pub base: String,
    pub token: String,
}

impl Session {
    pub async fn get(&mut self, path: &str) -> reqwest::Result<String> {
        let (_, outcome) = { |(session, is_retry)| Self::attempt(session, path, is_retry) }
            .retry(ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(1))
            .context((self, false))
            .when(|error| error.status() == Some(StatusCode::UNAUTHORIZED))
            .await;
        outcome
    }

    async fn attempt(
        &mut self,
        path: &str,
        is_retry: bool,
    ) -> ((&mut Self, bool), reqwest::Result<String>) {
        let outcome = async {
            if is_retry {
                let response = self.client.post(format!("{}/login", self.base)).send().await?;
                self.token = response.error_for_status()?.text().await?;
            }
            let request = self.client.get(format!("{}{path}", self.base)).bearer_auth(&self.token);
            request.send().await?.error_for_status()?.text().await
        }
        .await;
        ((self, true), outcome)
    }
}
