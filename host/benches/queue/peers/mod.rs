//! Other queues, each with every commit synced and at the best of several settings.

pub mod apalis_postgres;
pub mod apalis_sqlite;
pub mod graphile;

use crate::median;
use hostkit::database::Database;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

pub async fn work_off_rows() {
    let on_node = async |slots: usize, batch: usize| {
        graphile::on_node(&["work-off", &slots.to_string(), &batch.to_string()]).await
    };
    best("graphile-worker", on_node).await;
    best("graphile_worker", graphile::work_off).await;
    best("apalis-postgres", apalis_postgres::work_off).await;
}

/// Tries each setting once, and measures the fastest again.
async fn best(name: &str, measure: impl AsyncFn(usize, usize) -> f64) {
    let mut tried = Vec::new();
    for (slots, batch) in [(16, 500), (16, 5000), (100, 2000), (500, 500), (500, 5000)] {
        tried.push((measure(slots, batch).await, slots, batch));
    }
    let (_, slots, batch) = tried.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let rate = median(async || measure(slots, batch).await).await;
    println!("| {name} | {slots} slots, batches of {batch} | {rate:.0} |");
}

/// Counts a peer's calls, so that its table need not be polled while it works.
#[derive(Clone, Debug, Default)]
struct Progress(Arc<AtomicU32>);

impl Progress {
    fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    async fn reaches(&self, calls: u32) {
        while self.0.load(Relaxed) < calls {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

async fn until_gone(database: &Database, rows: &str) {
    while database
        .number(&format!("SELECT count(*) FROM (SELECT FROM {rows} LIMIT 1) AS found"))
        .await
        > 0
    {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}
