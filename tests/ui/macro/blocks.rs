use retry_runtime::{fixed_delay_retry, retry};

struct Client {
    policy: retry_runtime::RetryPolicy,
}

#[fixed_delay_retry(4, "10s")]
impl Client {
    fn blocking(&self) -> Result<(), ()> {
        Ok(())
    }
}

#[retry(self.policy)]
impl Client {
    async fn connect() -> Result<Self, ()> {
        Err(())
    }
}

#[fixed_delay_retry(4, "10s")]
impl Client {
    async fn close(&self) {}
}

#[fixed_delay_retry(4, "10s", keep(offset))]
impl Client {
    async fn keeps_nothing(&self) -> Result<(), ()> {
        Ok(())
    }
}

#[fixed_delay_retry(4, "10s", timout = "1s")]
impl Client {
    async fn first(&self) -> Result<(), ()> {
        Ok(())
    }

    #[no_retry]
    async fn second(&self) {}
}

#[fixed_delay_retry(4, "10s")]
impl Client {
    #[no_retry(never)]
    async fn with_arguments(&self) {}
}

fn main() {}
