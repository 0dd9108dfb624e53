use retry_runtime::{classify, fixed_delay_retry};

#[fixed_delay_retry(4, "10s", classify = classify::reqwest)]
async fn reqwest_in_anyhow() -> anyhow::Result<()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", classify = classify::io)]
async fn io_in_a_box() -> Result<(), Box<dyn std::error::Error>> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", timeout = "30s")]
async fn timeout_as_a_reqwest_error() -> reqwest::Result<()> {
    Ok(())
}

fn main() {}
