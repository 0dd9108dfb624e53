//! One worker works off a queue that was filled before it started. The time runs until the last
//! event's commit.

use crate::{EVENT, median};
use futures_util::StreamExt;
use hostkit::database::Database;
use retry_host::{BoxError, InvocationContext, Invoker, Store};
use std::time::{Duration, Instant};

pub const EVENTS: u32 = 100_000;

async fn fill(store: Store) {
    let stuck = |_: String, _: InvocationContext| std::future::pending::<Result<(), BoxError>>();
    let builder = Invoker::builder("bench", stuck).store(store).grace_period(Duration::ZERO);
    let invoker = builder.start().await.unwrap();
    let invoke = async |_| drop(invoker.invoke(EVENT.to_owned()).await.unwrap());
    futures_util::stream::iter(0..EVENTS).for_each_concurrent(1000, invoke).await;
    invoker.shutdown().await.unwrap();
}

/// With default settings.
async fn ours(database: Database) -> f64 {
    fill(database.store().await).await;
    database.execute("ANALYZE").await;
    let (start, store) = (Instant::now(), database.store().await);
    let nothing = async |_: String, _: InvocationContext| Ok::<(), BoxError>(());
    let invoker = Invoker::builder("bench", nothing).store(store).start().await.unwrap();
    invoker.drained().await.unwrap();
    f64::from(EVENTS) / start.elapsed().as_secs_f64()
}

pub async fn table() {
    println!("| working off a full queue | settings | events a second |\n|---|---|--:|");
    let rate = median(async || ours(Database::sqlite()).await).await;
    println!("| retry-host on SQLite | defaults | {rate:.0} |");
    #[cfg(feature = "postgres")]
    {
        let rate = median(async || ours(Database::postgres().await).await).await;
        println!("| retry-host on PostgreSQL | defaults | {rate:.0} |");
        let rate = median(async || ours(Database::postgres().await.through_pooler()).await).await;
        println!("| retry-host through PgBouncer | defaults | {rate:.0} |");
    }
    #[cfg(feature = "queue-peers")]
    crate::peers::work_off_rows().await;
}
