use retry_runtime::{Classify, classify, fixed_delay_retry, retry};

#[fixed_delay_retry(4, "10s")]
async fn option() -> Option<u8> {
    None
}

#[fixed_delay_retry(4, "10s", on_retry = |_| ())]
fn number() -> u8 {
    1
}

#[fixed_delay_retry(4, "10s")]
fn hidden_future() -> std::future::Ready<Result<(), ()>> {
    std::future::ready(Ok(()))
}

#[fixed_delay_retry(4, "10s")]
async fn in_the_body() -> Result<u8, ()> {
    Ok("one")
}

#[fixed_delay_retry(4, "10s", timeout = "1s")]
async fn no_conversion() -> Result<(), ()> {
    Ok(())
}

#[retry(name)]
fn no_policy(name: &str) -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", retry_if = |_| 1)]
async fn no_bool() -> Result<(), ()> {
    Ok(())
}

#[derive(Classify)]
struct Seconds(#[classify(retry_after)] u64);

#[derive(Classify)]
#[classify(transparent)]
struct Foreign(std::io::Error);

#[fixed_delay_retry(4, "10s", classify = classify::inside(classify::io))]
fn nothing_inside() -> Result<(), std::fmt::Error> {
    Ok(())
}

fn main() {}
