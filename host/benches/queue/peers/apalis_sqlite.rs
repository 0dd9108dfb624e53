//! apalis on SQLite, with every commit synced as ours are. Its own setup turns syncing off.

use crate::{EVENT, PRODUCERS, rate};
use apalis::prelude::*;
use apalis_sqlite::{Config, SqliteStorage};
use hostkit::database::Database;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use std::time::Duration;

const EACH: u32 = 60;

pub async fn apalis() -> f64 {
    let database = Database::sqlite();
    let options = SqliteConnectOptions::new().filename(&database.location).create_if_missing(true);
    let setup = SqlitePoolOptions::new().connect_with(options.clone()).await.unwrap();
    SqliteStorage::setup(&setup).await.unwrap();
    setup.close().await;
    // One connection is its best case: more of them sleep on SQLite's write lock.
    let pool = SqlitePoolOptions::new().max_connections(1);
    let pool = pool.connect_with(options.synchronous(SqliteSynchronous::Full)).await.unwrap();

    let storage = || {
        SqliteStorage::<String>::new(&pool)
            .with_config(Config::default().queue("bench").batch_size(PRODUCERS as usize))
    };
    let backend = storage().poll_with_interval(Duration::from_millis(1));
    let nothing = async |_: String| Ok::<(), BoxDynError>(());
    let worker =
        WorkerBuilder::new("bench").backend(backend).concurrency(PRODUCERS as usize).build(nothing);
    let worker = tokio::spawn(worker.run());

    let producer = |each| {
        let mut storage = storage();
        async move {
            for _ in 0..each {
                storage.push(EVENT.to_owned()).await.unwrap();
            }
        }
    };
    let done = || {
        sqlx::query_scalar::<_, u32>("SELECT count(*) FROM Jobs WHERE status = 'Done'")
            .fetch_one(&pool)
    };
    let finished = async {
        while done().await.unwrap() < EACH * PRODUCERS {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let rate = rate(EACH, producer, finished).await;
    worker.abort();
    rate
}
