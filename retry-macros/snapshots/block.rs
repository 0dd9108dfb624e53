#[fixed_delay_retry(4, "1s", timeout = "2s")]
impl Client {
    async fn get(&self) -> Result<Row, Error> {
        self.send().await
    }
}
// ---- becomes ----
const RETRY_190FD38199A94E55_POLICY: RetryPolicy = RetryPolicy::fixed_delay(
    4i64,
    rt::interval("1s"),
);
static RETRY_190FD38199A94E55: rt::Family = rt::Family::NEW;
const RETRY_190FD38199A94E55_TIMEOUT: option::Option<time::Duration> = Some(
    rt::interval("2s"),
);
impl Client {
    #[rt::inherit(RETRY_190FD38199A94E55, Fixed, 4, "1s", timeout = "2s")]
    async fn get(&self) -> Result<Row, Error> {
        self.send().await
    }
}
