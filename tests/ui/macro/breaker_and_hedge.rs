use retry_runtime::fixed_delay_retry;

#[fixed_delay_retry(4, "10s", hedge = "50ms")]
async fn mutable_argument(buffer: &mut Vec<u8>) -> Result<(), ()> {
    buffer.clear();
    Ok(())
}

struct Client(u8);

#[fixed_delay_retry(4, "10s", hedge = "50ms")]
impl Client {
    async fn mutable_receiver(&mut self) -> Result<u8, ()> {
        Ok(self.0)
    }
}

#[fixed_delay_retry(4, "10s", hedge = "50ms", keep(offset))]
async fn kept(mut offset: u64) -> Result<u64, ()> {
    offset += 1;
    Ok(offset)
}

#[fixed_delay_retry(4, "10s", hedge = "50ms", progress = received.len())]
async fn progress(received: &[u8]) -> Result<usize, ()> {
    Ok(received.len())
}

#[fixed_delay_retry(4, "10s", hedge = "50ms")]
fn blocking() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", hedge = 50)]
async fn without_unit() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", on_open = || ())]
async fn on_open_without_breaker() -> Result<(), ()> {
    Ok(())
}

fn main() {}
