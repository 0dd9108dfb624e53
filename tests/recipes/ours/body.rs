use retry_runtime::{Classify, ErrorClass, HttpError, ResponseExt};
use retry_runtime::{exponential_backoff_retry, parse_interval};
use serde_json::Value;

fn by_body(error: &HttpError) -> ErrorClass {
    let body: Value = serde_json::from_str(error.body().unwrap_or_default()).unwrap_or_default();
    let mut details = body["error"]["details"].as_array().into_iter().flatten();
    let delay = details.find_map(|detail| parse_interval(detail["retryDelay"].as_str()?).ok());
    match (error.classify(), delay) {
        _ if body["error"]["code"] == "insufficient_quota" => ErrorClass::Permanent,
        (ErrorClass::RetryAfter(hint), Some(delay)) => ErrorClass::RetryAfter(hint.max(delay)),
        (class, delay) => delay.map_or(class, ErrorClass::RetryAfter),
    }
}

#[exponential_backoff_retry(5, "1s", "1m", classify = by_body)]
pub async fn ask(client: &reqwest::Client, url: &str) -> Result<String, HttpError> {
    Ok(client.get(url).send().await?.check_status_with_body().await?.text().await?)
}
