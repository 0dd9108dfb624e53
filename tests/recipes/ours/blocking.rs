use retry_runtime::{ClassifyExt, classify, exponential_backoff_retry};

#[exponential_backoff_retry(4, "200ms", "10s", classify = classify::inside(classify::ureq))]
pub fn fetch(agent: &ureq::Agent, url: &str) -> anyhow::Result<String> {
    let mut response = agent.get(url).config().http_status_as_error(false).build().call()?;
    if let Some(class) = classify::response(response.status(), response.headers()) {
        Err(ureq::Error::StatusCode(response.status().as_u16())).classified_by(|_| class)?;
    }
    Ok(response.body_mut().read_to_string()?)
}
