//! The flow through PostgreSQL while another connection holds a snapshot, so that no finished row
//! can be vacuumed.

use crate::ours;
use hostkit::database::Database;
use sqlx::{Connection, Executor, PgConnection};
use std::time::{Duration, Instant};

const HELD: Duration = Duration::from_secs(150);

pub async fn table() {
    let database = Database::postgres().await;
    let store = database.store().await;
    let before = ours(store.clone()).await;
    let mut reader = PgConnection::connect(&database.location).await.unwrap();
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").await.unwrap();
    let start = Instant::now();
    while start.elapsed() < HELD {
        ours(store.clone()).await;
    }
    let after = ours(store).await;
    println!("| events a second | before | after {HELD:?} under one snapshot |\n|---|--:|--:|");
    println!("| PostgreSQL | {before:.0} | {after:.0} |");
}
