use retry_runtime::{HttpError, ResponseExt, RetryProfile, retry};

pub struct Shop {
    client: reqwest::Client,
    base: String,
    pub profile: RetryProfile,
}

// The attribute covers each async method of the block.
#[retry(profile = self.profile, context = ctx)]
impl Shop {
    pub fn new(client: reqwest::Client, base: String) -> Self {
        Self { client, base, profile: RetryProfile::standard("shop") }
    }

    pub async fn price(&self, item: &str) -> Result<u32, HttpError> {
        let request = self.client.get(format!("{}/price", self.base)).query(&[("item", item)]);
        Ok(request.send().await?.check_status()?.json().await?)
    }

    pub async fn order(&self, item: &str) -> Result<(), HttpError> {
        let request = self.client.post(format!("{}/orders", self.base)).body(item.to_owned());
        // The key is the same in each attempt of one call, so the server can tell a repeat.
        let request = request.header("Idempotency-Key", ctx.idempotency_key());
        request.send().await?.check_status().map(drop)
    }

    pub async fn order_if_cheap(&self, item: &str, limit: u32) -> Result<bool, HttpError> {
        let is_cheap = self.price(item).await? <= limit;
        if is_cheap {
            self.order(item).await?;
        }
        Ok(is_cheap)
    }
}

// A long list may take longer than one call's deadline, so this block has no attribute.
impl Shop {
    pub async fn order_all(&self, items: &[&str]) -> Result<(), HttpError> {
        for item in items {
            self.order(item).await?;
        }
        Ok(())
    }
}
