use retry_runtime::{exponential_backoff_retry, fixed_delay_retry, retry};

#[fixed_delay_retry]
async fn nothing() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4)]
async fn no_interval() -> Result<(), ()> {
    Ok(())
}

#[exponential_backoff_retry(5, "4s")]
async fn no_maximum() -> Result<(), ()> {
    Ok(())
}

#[retry()]
async fn no_policy() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry("10s", 4)]
async fn swapped() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(-1.5, "10s")]
async fn fraction() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, 10)]
async fn bare_number() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", "1m")]
async fn too_many() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4 "10s")]
async fn no_comma() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(max_retry_count = 4, "10s")]
async fn after_named() -> Result<(), ()> {
    Ok(())
}

#[retry(3)]
async fn plain_values() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(count, "10s")]
fn argument(count: u8) -> Result<u8, ()> {
    Ok(count)
}

#[fixed_delay_retry(N, "10s")]
fn const_parameter<const N: u8>() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(T::COUNT, "10s")]
fn type_parameter<T>() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(Self::COUNT, "10s")]
async fn own_type() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, self.delay)]
async fn own_field() -> Result<(), ()> {
    Ok(())
}

fn main() {}
