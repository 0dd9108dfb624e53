use mockall::automock;
use retry_runtime::{RetryPolicy, fixed_delay_retry, retrying};
use std::io;

struct Below;

#[fixed_delay_retry(4, "10s")]
#[automock]
impl Below {
    async fn price(&self) -> io::Result<u32> {
        Ok(1)
    }

    #[no_retry]
    async fn close(&self) {}
}

struct Above;

#[automock]
#[fixed_delay_retry(4, "10s")]
impl Above {
    async fn price(&self) -> io::Result<u32> {
        Ok(1)
    }
}

// rustc adds errors of its own here, for the copies on expressions.
struct OnMethod;

#[automock]
impl OnMethod {
    #[fixed_delay_retry(4, "10s")]
    fn price(&self) -> io::Result<u32> {
        Ok(1)
    }
}

// The two ways that the error names.
struct Shop;

#[automock]
trait Prices {
    async fn price(&self) -> io::Result<u32>;
}

#[fixed_delay_retry(4, "10s")]
impl Prices for Shop {
    async fn price(&self) -> io::Result<u32> {
        Ok(1)
    }
}

#[automock]
impl Shop {
    async fn stock(&self) -> io::Result<u32> {
        retrying!(RetryPolicy::lambda(), async { self.price().await }).await
    }
}

fn main() {
    let _ = (MockBelow::new(), MockAbove::new(), MockPrices::new(), MockShop::new());
}
