use retry_runtime::fixed_delay_retry;
use std::pin::Pin;

#[fixed_delay_retry(4, "10s")]
struct NoFunction;

#[fixed_delay_retry(4, "10s")]
impl NoFunction {}

#[fixed_delay_retry(4, "10s")]
async fn no_result() {}

#[fixed_delay_retry(4, "10s")]
const fn constant() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s")]
fn early(skip: bool) -> Pin<Box<dyn Future<Output = Result<(), ()>>>> {
    if skip {
        return Box::pin(async { Err(()) });
    }
    Box::pin(async { Ok(()) })
}

#[async_trait::async_trait]
trait Store {
    #[fixed_delay_retry(4, "10s")]
    fn no_body(&self) -> Result<(), ()>;

    #[fixed_delay_retry(4, "10s")]
    async fn no_result(&self) {}
}

fn main() {}
