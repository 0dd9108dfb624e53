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

#[fixed_delay_retry(4, "10s")]
impl Client {
    async fn check_out(&self) -> Result<(), ()> {
        self.pay().await?;
        self.through_a_helper().await;
        Ok(())
    }

    #[no_retry]
    async fn pay(&self) -> Result<(), ()> {
        Ok(())
    }

    #[no_retry]
    async fn through_a_helper(&self) {
        let _ = Self::ship().await;
    }

    #[no_retry]
    async fn ship() -> std::io::Result<()> {
        Ok(())
    }

    #[no_retry]
    async fn refund(&self) -> Result<(), ()> {
        Ok(())
    }

    #[no_retry(once)]
    async fn cancel(&self) -> Result<(), ()> {
        self.refund().await
    }
}

#[retry_runtime::no_retry(once)]
async fn outside_a_block() {}

fn main() {}
