use retry_runtime::{RetryBudget, exponential_backoff_retry, fixed_delay_retry};
use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;
use tokio::io::AsyncReadExt;

#[fixed_delay_retry(4, "10s")]
fn shared_file(file: &File) -> io::Result<u64> {
    io::copy(&mut &*file, &mut io::sink())
}

#[fixed_delay_retry(4, "10s")]
async fn async_file(file: &mut tokio::fs::File) -> io::Result<u8> {
    file.read_u8().await
}

#[fixed_delay_retry(4, "10s")]
fn writer(out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "twice")
}

struct Batch<I>(I);

impl<I: Iterator> Batch<I> {
    #[fixed_delay_retry(4, "10s")]
    fn bound_on_the_block(items: &mut I) -> Result<I::Item, ()> {
        items.next().ok_or(())
    }
}

const BUDGET: RetryBudget = RetryBudget::new(1, 0.0);
const BUDGETS: (RetryBudget,) = (BUDGET,);

#[fixed_delay_retry(4, "10s", budget = &BUDGETS.0)]
fn part_of_a_constant() -> Result<(), ()> {
    Ok(())
}

fn budget() -> RetryBudget {
    BUDGET
}

#[fixed_delay_retry(4, "10s", budget = &budget())]
fn made_by_a_function() -> Result<(), ()> {
    Ok(())
}

#[exponential_backoff_retry(1000, "0", "30s")]
fn zero_minimum() -> Result<(), ()> {
    Ok(())
}

struct Client;

// One error for each mistake, however many methods the block has.
#[exponential_backoff_retry(4, Duration::ZERO, "30s", budget = &BUDGET)]
impl Client {
    async fn first(&self) -> Result<(), ()> {
        Ok(())
    }

    async fn second(&self) -> Result<(), ()> {
        Ok(())
    }
}

type Receipt = io::Result<u32>;

#[fixed_delay_retry(4, "10s")]
impl Client {
    async fn check_out(&self) -> Receipt {
        self.pay().await
    }

    #[no_retry]
    async fn pay(&self) -> Receipt {
        Ok(7)
    }
}

fn main() {}
