//! apalis on PostgreSQL.

use super::{Progress, until_gone};
use crate::EVENT;
use apalis::prelude::*;
use apalis_postgres::{Config, PgPool, PostgresStorage};
use hostkit::database::Database;
use std::time::{Duration, Instant};

/// Fewer than the others get, or it would take minutes.
const EVENTS: u32 = 20_000;

pub async fn work_off(slots: usize, batch: usize) -> f64 {
    let database = Database::postgres().await;
    let pool = PgPool::connect(&database.location).await.unwrap();
    PostgresStorage::setup(&pool).await.unwrap();
    let config = Config::default().queue("bench").batch_size(batch).lock_tasks(false);
    let mut storage = PostgresStorage::<String>::new(&pool).with_config(config);
    storage.push_bulk(vec![EVENT.to_owned(); EVENTS as usize]).await.unwrap();
    database.execute("ANALYZE").await;

    let (progress, start) = (Progress::default(), Instant::now());
    let counted = progress.clone();
    let handler = move |_: String| {
        counted.add();
        async { Ok::<(), BoxDynError>(()) }
    };
    let backend = storage.poll_with_interval(Duration::from_millis(1));
    let worker = WorkerBuilder::new("bench").backend(backend).concurrency(slots).build(handler);
    let worker = tokio::spawn(worker.run());
    progress.reaches(EVENTS).await;
    until_gone(&database, "apalis.jobs WHERE status <> 'Done'").await;
    worker.abort();
    f64::from(EVENTS) / start.elapsed().as_secs_f64()
}
