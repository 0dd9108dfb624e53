use super::is_transient;
use backon::{ConstantBuilder, Retryable};
use reqwest::Client;
use std::sync::Mutex;
use std::time::Duration;

pub async fn status(client: &Client, endpoints: &mut [String]) -> reqwest::Result<String> {
    let endpoints = Mutex::new(endpoints);
    let attempt = || {
        let request = client.get(&endpoints.lock().unwrap()[0]);
        async { request.send().await?.error_for_status()?.text().await }
    };
    attempt
        .retry(ConstantBuilder::new().with_delay(Duration::from_millis(100)).with_max_times(5))
        .when(is_transient)
        .notify(|_, _| endpoints.lock().unwrap().rotate_left(1))
        .await
}
