//! A user's program that has `retry-runtime` under the name `again`.

#[derive(Debug, PartialEq, again::Classify)]
#[classify(permanent, crate = again)]
struct Declined(u32);

#[again::exponential_backoff_retry(4, "10ms", "1s", context = ctx, crate = again)]
async fn charge() -> Result<(), Declined> {
    Err(Declined(ctx.retry_count()))
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    assert_eq!(charge().await, Err(Declined(0)));
}
