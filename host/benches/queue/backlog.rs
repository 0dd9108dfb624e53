//! Throughput behind a standing backlog. The handler finishes one event for each that is produced,
//! so the backlog keeps its length, and every event is taken from the far end of it.

use crate::{EVENT, PRODUCERS, rate};
use futures_util::StreamExt;
use retry_host::{InvocationContext, Invoker, Store};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

struct Backlog {
    invoker: Invoker<String>,
    permits: Arc<Semaphore>,
    megabytes: f64,
}

impl Backlog {
    async fn fill(store: Store, events: u32) -> Self {
        let permits = Arc::new(Semaphore::new(0));
        let gate = Arc::clone(&permits);
        let handler = move |_: String, _: InvocationContext| {
            let permit = Arc::clone(&gate).acquire_owned();
            async move { permit.await.map(OwnedSemaphorePermit::forget) }
        };
        let builder =
            Invoker::builder("bench", handler).store(store).concurrency(PRODUCERS as usize);
        let builder =
            builder.capacity(u64::MAX).timeout(Duration::MAX).grace_period(Duration::ZERO);
        let invoker = builder.start().await.unwrap();
        let invoke = async |_| drop(invoker.invoke(EVENT.to_owned()).await.unwrap());
        futures_util::stream::iter(0..events).for_each_concurrent(1000, invoke).await;
        Self { invoker, permits, megabytes: testkit::memory::resident_bytes() / 1_048_576.0 }
    }

    async fn rate(&self) -> f64 {
        let producer = |each| {
            let (invoker, permits) = (self.invoker.clone(), Arc::clone(&self.permits));
            async move {
                for _ in 0..each {
                    invoker.invoke(EVENT.to_owned()).await.unwrap();
                    permits.add_permits(1);
                }
            }
        };
        let caught_up = async {
            while self.permits.available_permits() > 0 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        rate(400, producer, caught_up).await
    }
}

/// The two backlogs take turns, so that a busy moment hits them alike.
pub async fn row(name: &str, [first, second]: [Store; 2]) {
    let backlogs = [Backlog::fill(first, 100_000).await, Backlog::fill(second, 1_000_000).await];
    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..7 {
        for (rates, backlog) in rates.iter_mut().zip(&backlogs) {
            rates.push(backlog.rate().await);
        }
    }
    print!("| {name} |");
    for (mut rates, backlog) in rates.into_iter().zip(backlogs) {
        rates.sort_by(f64::total_cmp);
        print!(" {:.0} ({:.0} MiB) |", rates[3], backlog.megabytes);
    }
    println!();
}
