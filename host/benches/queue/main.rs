//! The invoker on each store, with a handler that does nothing:
//! `scripts/with-postgres cargo bench -p retry-host-tests --bench queue --features queue-peers`.
//!
//! Every database syncs each commit. To run only some tables, name them after `--`.

mod backlog;
mod operating;
#[cfg(feature = "queue-peers")]
mod peers;
mod plain;
#[cfg(feature = "postgres")]
mod snapshot;
mod waking;
mod work_off;

use futures_util::future::join_all;
use hostkit::database::Database;
use retry_host::{BoxError, InvocationContext, Invoker, Store};
use std::time::Instant;

const PRODUCERS: u32 = 64;
const EVENT: &str = "a small event, about the size of an object's key in a bucket";

/// Runs `PRODUCERS` tasks that each produce `each` events, and then `finish`.
async fn rate<F: Future<Output = ()> + Send + 'static>(
    each: u32,
    producer: impl Fn(u32) -> F,
    finish: impl Future<Output = ()>,
) -> f64 {
    let start = Instant::now();
    for producer in join_all((0..PRODUCERS).map(|_| tokio::spawn(producer(each)))).await {
        producer.unwrap();
    }
    finish.await;
    f64::from(each * PRODUCERS) / start.elapsed().as_secs_f64()
}

async fn ours(store: Store) -> f64 {
    let nothing = async |_: String, _: InvocationContext| Ok::<(), BoxError>(());
    let invoker = Invoker::builder("bench", nothing)
        .store(store)
        .concurrency(PRODUCERS as usize)
        .start()
        .await
        .unwrap();
    let producer = |each| {
        let invoker = invoker.clone();
        async move {
            for _ in 0..each {
                invoker.invoke(EVENT.to_owned()).await.unwrap();
            }
        }
    };
    rate(800, producer, async { invoker.drained().await.unwrap() }).await
}

async fn median(mut measure: impl AsyncFnMut() -> f64) -> f64 {
    let mut rates = [measure().await, measure().await, measure().await];
    rates.sort_by(f64::total_cmp);
    rates[1]
}

/// An event counts from `invoke` to the commit that ends it.
async fn flow() {
    println!("| events a second | retry-host | plain loop | apalis |\n|---|--:|--:|--:|");
    println!("| memory | {:.0} | | |", median(async || ours(Store::memory()).await).await);
    let sqlite = async || {
        let database = Database::sqlite();
        ours(database.store().await).await
    };
    print!("| SQLite | {:.0} | {:.0} | ", median(sqlite).await, median(plain::sqlite).await);
    #[cfg(feature = "queue-peers")]
    print!("{:.0} ", median(peers::apalis_sqlite::apalis).await);
    println!("|");
    #[cfg(feature = "postgres")]
    {
        let postgres = async || ours(Database::postgres().await.store().await).await;
        println!(
            "| PostgreSQL | {:.0} | {:.0} | |",
            median(postgres).await,
            median(plain::postgres).await
        );
    }
}

async fn behind_a_backlog() {
    println!(
        "| events a second, and resident MiB | 100,000 waiting | 1,000,000 waiting |\n|---|--:|--:|"
    );
    let files = [Database::sqlite(), Database::sqlite()];
    backlog::row("SQLite", [files[0].store().await, files[1].store().await]).await;
    #[cfg(feature = "postgres")]
    backlog::row(
        "PostgreSQL",
        [Database::postgres().await.store().await, Database::postgres().await.store().await],
    )
    .await;
    backlog::row("memory", [Store::memory(), Store::memory()]).await;
}

const TABLES: [&str; 7] = ["flow", "work-off", "backlog", "waking", "snapshot", "calls", "letters"];

#[tokio::main]
async fn main() {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|name| name != "--bench").collect();
    match arguments.iter().map(String::as_str).collect::<Vec<&str>>()[..] {
        [waking::WORKER, location] => waking::worker(location).await,
        ["flow"] => flow().await,
        ["work-off"] => work_off::table().await,
        ["backlog"] => behind_a_backlog().await,
        ["waking"] => waking::table().await,
        ["snapshot"] => {
            #[cfg(feature = "postgres")]
            snapshot::table().await;
        }
        ["calls"] => operating::calls().await,
        ["letters"] => operating::letters().await,
        [unknown] => panic!("there is no table {unknown:?}; choose among {TABLES:?}"),
        // Each table gets a process, so that none inherits another's memory.
        ref tables => {
            for table in if tables.is_empty() { &TABLES } else { tables } {
                let mut command = std::process::Command::new(std::env::current_exe().unwrap());
                assert!(command.arg(table).status().unwrap().success());
                println!();
            }
        }
    }
}
