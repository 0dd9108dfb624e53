use retry_runtime::{fixed_delay_retry, retrying};
use std::io::{self, Read};
use std::sync::{Arc, mpsc};

#[fixed_delay_retry(4, "10s")]
fn upload(source: &mut impl Read) -> io::Result<u64> {
    io::copy(source, &mut io::sink())
}

struct Transaction<'a>(&'a str);

#[fixed_delay_retry(4, "10s")]
fn update(transaction: &mut Transaction<'_>) -> Result<usize, ()> {
    Ok(transaction.0.len())
}

#[fixed_delay_retry(4, "10s")]
fn export(mut cursor: u32, out: &mut Vec<u32>) -> Result<(), ()> {
    while cursor < 4 {
        out.push(cursor);
        cursor += 1;
    }
    Ok(())
}

#[async_trait::async_trait]
trait Export {
    #[tracing::instrument(skip_all)]
    #[fixed_delay_retry(4, "10s")]
    async fn in_a_span(&self, mut cursor: u32, out: &mut Vec<u32>) -> Result<(), ()> {
        loop {
            out.push(cursor);
            cursor += 1;
        }
    }
}

#[fixed_delay_retry(4, "10s", keep(at))]
async fn moved(mut at: u64) -> Result<(), u64> {
    async move {
        at += 1;
        Err(at)
    }
    .await
}

#[fixed_delay_retry(4, "10s")]
fn drain(sender: mpsc::Sender<u8>, receiver: &mpsc::Receiver<u8>) -> Result<u8, ()> {
    drop(sender);
    Ok(receiver.iter().sum())
}

#[fixed_delay_retry(4, "10s")]
fn unwrap(shared: Arc<u8>) -> Result<u8, Arc<u8>> {
    Arc::try_unwrap(shared)
}

#[fixed_delay_retry(4, "10s", keep(at), restore(at))]
fn both(mut at: u8) -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", restore(out))]
fn behind_a_reference(out: &mut u8) -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", restore(cursr))]
fn misspelt(mut cursor: u8) -> Result<(), ()> {
    Ok(())
}

fn expression(at: u8) -> Result<(), u8> {
    retrying!(retry_runtime::RetryPolicy::lambda(), restore(at), { Err(at) })
}

#[fixed_delay_retry(4, "10s", context = ctx)]
fn means_the_context(ctx: u8) -> Result<u32, ()> {
    Ok(ctx.retry_count())
}

#[fixed_delay_retry(4, "10s", context = ctx)]
fn means_the_argument(ctx: u8) -> Result<u8, ()> {
    Ok(ctx)
}

#[fixed_delay_retry(4, "10s", budget = RetryBudget::new(1, 0.0))]
fn new_budget() -> Result<(), ()> {
    Ok(())
}

#[fixed_delay_retry(4, "10s", breaker = &CircuitBreaker::new().with_minimum_attempts(5))]
fn new_breaker() -> io::Result<()> {
    Ok(())
}

struct Client;

#[fixed_delay_retry(4, "10s")]
impl Client {
    fn from_a_call(&self) -> impl Future<Output = Result<(), ()>> {
        std::future::ready(Err(()))
    }
}

macro_rules! method {
    ($name:ident) => {
        async fn $name(&self) -> Result<(), ()> {
            Err(())
        }
    };
}

#[fixed_delay_retry(4, "10s")]
impl Client {
    method!(out_of_reach);
}

fn main() {}
