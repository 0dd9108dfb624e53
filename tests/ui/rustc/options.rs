use retry_runtime::{RetryPolicy, fixed_delay_retry, retrying};
use std::io;

#[fixed_delay_retry(4, "10s", deadline = limit)]
async fn deadline_without_unit(limit: u64) -> io::Result<()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", timeout = limit)]
async fn timeout_without_unit(limit: u64) -> io::Result<()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", until = |is_done| *is_done)]
fn poll_without_conversion() -> Result<bool, ()> {
    Ok(true)
}

#[fixed_delay_retry(4, "10s", deadline = "1s")]
async fn deadline_without_conversion() -> Result<(), ()> {
    Ok(())
}

async fn log_in() {}

#[fixed_delay_retry(4, "10s", on_retry = |_| log_in())]
async fn future_that_is_not_awaited() -> io::Result<()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", on_retry = async |_| io::Result::Ok(1))]
async fn result_that_nobody_reads() -> io::Result<()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", next_delay = |event| event.retry_count())]
async fn delay_without_unit() -> io::Result<()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", progress = io::stdin())]
async fn unordered_progress() -> io::Result<()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", map_err = |error, _| error.to_string())]
async fn another_error_type() -> io::Result<()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", name = id)]
async fn numeric_name(id: u64) -> io::Result<()> {
    Ok(())
}

fn future_in_a_plain_block() {
    let _ = retrying!(RetryPolicy::lambda(), log_in());
}

struct Client;

#[fixed_delay_retry(4, "10")]
impl Client {
    async fn first(&self) -> io::Result<()> {
        Ok(())
    }

    async fn second(&self) -> io::Result<()> {
        Ok(())
    }
}

#[fixed_delay_retry(4, "10s")]
impl Client {
    async fn count(&self) -> usize {
        1
    }
}

fn main() {}
