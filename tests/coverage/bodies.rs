//! A body of each shape, for `scripts/check-coverage`. The comment on a line says how often it runs.

use async_trait::async_trait;
use retry_runtime::{RetryPolicy, RetryProfile, fixed_delay_retry, retry, retrying};
use std::io;
use std::time::Duration;
use tokio::task::yield_now;

const POLICY: RetryPolicy = RetryPolicy::fixed_delay(2, Duration::ZERO);
static PROFILE: RetryProfile = RetryProfile::new("profile", POLICY);

/// Fails the first time.
fn work(runs: &mut u32) -> io::Result<()> {
    *runs += 1;
    if *runs == 1 { Err(io::ErrorKind::ConnectionReset.into()) } else { Ok(()) }
}

#[fixed_delay_retry(2, "0")]
fn blocking(runs: &mut u32) -> io::Result<u32> {
    work(runs)?; // 2
    if *runs > 9 {
        *runs = 0; // 0
    }
    Ok(*runs) // 1
}

#[fixed_delay_retry(2, "0", catch_panics, retry_if = |_| true)]
fn catching(runs: &mut u32, mut name: String) -> io::Result<u32> {
    name.push('s'); // 2
    work(runs)?; // 2
    if name.is_empty() {
        *runs = 0; // 0
    }
    Ok(*runs) // 1
}

#[fixed_delay_retry(2, "0")]
async fn plain(runs: &mut u32) -> io::Result<u32> {
    yield_now().await; // 2
    work(runs)?; // 2
    if *runs > 9 {
        *runs = 0; // 0
    }
    Ok(*runs) // 1
}

#[retry(profile = PROFILE, context = ctx, catch_panics)]
async fn guarded(runs: &mut u32) -> io::Result<u32> {
    work(runs)?; // 2
    if ctx.is_last_attempt() {
        *runs = 0; // 0
    }
    Ok(*runs) // 1
}

#[retry(POLICY, hedge = "1h", context = ctx)]
async fn hedged(name: String) -> io::Result<u32> {
    work(&mut ctx.retry_count())?; // 2
    if name.is_empty() {
        return Ok(0); // 0
    }
    Ok(2) // 1
}

#[retry(POLICY)]
fn later(runs: &mut u32) -> impl Future<Output = io::Result<u32>> {
    async move {
        work(runs)?; // 2
        if *runs > 9 {
            *runs = 0; // 0
        }
        Ok(*runs) // 1
    }
}

#[retry(POLICY)]
#[tracing::instrument]
async fn instrumented(runs: &mut u32) -> io::Result<u32> {
    work(runs)?; // 2
    Ok(*runs) // 1
}

#[retry(POLICY, retry_if = |_| false)]
#[retry(POLICY)]
async fn stacked(runs: &mut u32) -> io::Result<u32> {
    work(runs)?; // 2
    Ok(*runs) // 1
}

struct Client(u32);

#[retry(POLICY)]
impl Client {
    async fn in_a_block(&mut self) -> io::Result<u32> {
        work(&mut self.0)?; // 2
        if self.0 > 9 {
            self.0 = 0; // 0
        }
        Ok(self.0) // 1
    }

    #[no_retry(once)]
    async fn once(&self) -> io::Result<u32> {
        Ok(self.0) // 1
    }

    async fn never_called(&mut self) -> io::Result<u32> {
        work(&mut self.0)?; // 0
        Ok(self.0) // 0
    }
}

#[async_trait]
trait Store {
    async fn boxed(&mut self) -> io::Result<u32>;
}

#[async_trait]
impl Store for Client {
    #[retry(POLICY)]
    async fn boxed(&mut self) -> io::Result<u32> {
        work(&mut self.0)?; // 2
        if self.0 > 9 {
            self.0 = 0; // 0
        }
        Ok(self.0) // 1
    }
}

async fn expressions(first: &mut u32, second: &mut u32) -> io::Result<u32> {
    retrying!(POLICY, {
        work(first)?; // 2
        if *first > 9 {
            *first = 0; // 0
        }
        io::Result::Ok(()) // 1
    })?;
    retrying!(POLICY, timeout = "1h", async {
        work(second)?; // 2
        if *second > 9 {
            *second = 0; // 0
        }
        io::Result::Ok(*second) // 1
    })
    .await
}

#[tokio::test]
async fn each_body_succeeds_in_its_second_attempt() {
    let results = [
        blocking(&mut 0),
        catching(&mut 0, "name".into()),
        plain(&mut 0).await,
        guarded(&mut 0).await,
        hedged("name".into()).await,
        later(&mut 0).await,
        instrumented(&mut 0).await,
        stacked(&mut 0).await,
        Client(0).in_a_block().await,
        Client(2).once().await,
        Client(0).boxed().await,
        expressions(&mut 0, &mut 0).await,
    ];
    assert_eq!(results.map(Result::unwrap), [2; 12]);
    drop(Client(0).never_called());
}
