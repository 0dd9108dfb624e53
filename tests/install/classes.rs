//! A user's program, which holds the errors of the library in `errors.rs` in anyhow and in a box.

use anyhow::Context;
use errors::{Derived, Written};
use retry_runtime::fixed_delay_retry;
use std::error::Error;

#[fixed_delay_retry(3, "0")]
async fn in_anyhow<E>(runs: &mut u32, error: fn() -> E) -> anyhow::Result<()>
where
    E: Error + Send + Sync + 'static,
{
    *runs += 1;
    Err(error()).context("paying")
}

#[fixed_delay_retry(3, "0")]
fn in_a_box<E: Error + 'static>(runs: &mut u32, error: fn() -> E) -> Result<(), Box<dyn Error>> {
    *runs += 1;
    Err(error().into())
}

async fn runs<E: Error + Send + Sync + 'static>(error: fn() -> E) -> [u32; 2] {
    let mut runs = [0; 2];
    in_anyhow(&mut runs[0], error).await.unwrap_err();
    in_a_box(&mut runs[1], error).unwrap_err();
    runs
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    assert_eq!(runs(|| Derived::Unavailable).await, [4; 2]);
    assert_eq!(runs(|| Derived::Declined).await, [1; 2]);
    assert_eq!(runs(|| Box::new(Derived::Declined)).await, [1; 2]);
    assert_eq!(runs(|| Written).await, [1; 2]);
}
