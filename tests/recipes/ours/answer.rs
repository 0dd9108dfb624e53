use reqwest::Client;
use retry_runtime::{HttpError, ResponseExt, fixed_delay_retry};

#[fixed_delay_retry(4, "1s", context = ctx)]
pub async fn answer(client: &Client, url: &str, show: impl Fn(&[u8])) -> Result<(), HttpError> {
    let mut response = client.get(url).send().await?.check_status()?;
    while let Some(words) = response.chunk().await? {
        ctx.no_more_retries();
        show(&words);
    }
    Ok(())
}
