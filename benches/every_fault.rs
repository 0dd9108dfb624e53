//! How long `every_fault` takes for a test of 100 retried calls. Tests are built without optimization, and
//! so is this: `cargo bench --profile dev --bench every_fault`.

use axum::Router;
use retry_runtime::testing::every_fault;
use retry_runtime::{HttpError, ResponseExt, RetryProfile, fixed_delay_retry, retry};
use std::io;
use std::time::{Duration, Instant};
use testkit::loopback::{client, serve};
use tokio::task::yield_now;

const CALLS: u32 = 100;
const REPEATS: u32 = 3;

static SHOP: RetryProfile = RetryProfile::standard("shop");

#[fixed_delay_retry(3, "1s")]
async fn plain() -> io::Result<()> {
    yield_now().await;
    Ok(())
}

#[retry(profile = SHOP)]
async fn waits_twice() -> io::Result<()> {
    yield_now().await;
    yield_now().await;
    Ok(())
}

#[retry(profile = SHOP)]
async fn request(client: &reqwest::Client, url: &str) -> Result<String, HttpError> {
    Ok(client.get(url).send().await?.check_status()?.text().await?)
}

/// Prints the least of the times, for the test alone and under `every_fault`.
async fn row(name: &str, call: impl AsyncFn()) {
    let test = async || {
        for _ in 0..CALLS {
            call().await;
        }
    };
    let (mut alone, mut with_faults, mut runs) = (Duration::MAX, Duration::MAX, 0);
    for _ in 0..REPEATS {
        let start = Instant::now();
        test().await;
        alone = alone.min(start.elapsed());

        let start = Instant::now();
        runs = 0;
        every_fault(async || {
            runs += 1;
            test().await;
        })
        .await;
        with_faults = with_faults.min(start.elapsed());
    }
    println!("| {name} | {runs} | {alone:.1?} | {with_faults:.2?} |");
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    println!(
        "| each of {CALLS} calls | runs | the test alone | under `every_fault` |\n|---|--:|--:|--:|"
    );
    row("has a plain attribute", async || plain().await.unwrap()).await;
    row("has the standard profile, and waits twice", async || waits_twice().await.unwrap()).await;
    let (client, url) = (client()?, serve(Router::new().fallback(async || "9.99")).await?);
    row("has that profile, and asks a server on loopback", async || {
        request(&client, &url).await.unwrap();
    })
    .await;
    Ok(())
}
