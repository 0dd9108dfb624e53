//! What idle workers cost, and how soon one of them has an event that another process adds.

use hostkit::database::{Database, open};
use retry_host::{BoxError, InvocationContext, Invoker};
use std::process::Stdio;
use std::time::{Duration, SystemTime};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::sleep;

/// The argument that makes this program the other process.
pub const WORKER: &str = "--worker";
const FUNCTIONS: usize = 100;
const IDLE: Duration = Duration::from_secs(20);

/// Runs `FUNCTIONS` functions, and prints how old each event is when its handler begins.
pub async fn worker(location: &str) {
    let (store, mut invokers) = (open(location).await.unwrap(), Vec::new());
    let handler = async |sent: SystemTime, _: InvocationContext| {
        println!("{}", sent.elapsed()?.as_secs_f64() * 1000.0);
        Ok::<(), BoxError>(())
    };
    for number in 0..FUNCTIONS {
        let builder = Invoker::builder(format!("f{number}"), handler).store(store.clone());
        invokers.push(builder.start().await.unwrap());
    }
    println!("ready");
    std::future::pending::<()>().await;
}

async fn row(name: &str, database: &Database) {
    let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
    command.args([WORKER, &database.location]).stdout(Stdio::piped()).kill_on_drop(true);
    let mut worker = command.spawn().unwrap();
    let mut lines = BufReader::new(worker.stdout.take().unwrap()).lines();
    lines.next_line().await.unwrap();

    // A server's process may sit on its counts for 10 s.
    sleep(Duration::from_secs(12)).await;
    let before = transactions(database).await;
    sleep(IDLE).await;
    let transactions = transactions(database).await.zip(before).map(|(after, before)| {
        (f64::from(after - before) / IDLE.as_secs_f64()).round().to_string()
    });
    let threads =
        std::fs::read_dir(format!("/proc/{}/task", worker.id().unwrap())).unwrap().count();

    // Its one slot stays taken, so that the other process gets every event that counts.
    let stuck =
        |_: SystemTime, _: InvocationContext| std::future::pending::<Result<(), BoxError>>();
    let builder = Invoker::builder("f0", stuck).store(database.store().await).concurrency(1);
    let producer = builder.timeout(Duration::MAX).start().await.unwrap();
    producer.invoke(SystemTime::now()).await.unwrap();
    let mut delays: Vec<f64> = Vec::new();
    for _ in 0..100 {
        sleep(Duration::from_millis(fastrand::u64(20..300))).await;
        producer.invoke(SystemTime::now()).await.unwrap();
        delays.push(lines.next_line().await.unwrap().unwrap().parse().unwrap());
    }
    delays.sort_by(f64::total_cmp);
    let transactions = transactions.unwrap_or_default();
    println!("| {name} | {:.1} | {:.1} | {transactions} | {threads} |", delays[50], delays[94]);
}

async fn transactions(database: &Database) -> Option<i32> {
    let count = "SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()";
    if !database.is_postgres() {
        return None;
    }
    database.number(count).await.try_into().ok()
}

pub async fn table() {
    println!(
        "| 100 idle functions | median ms to the handler | 95th percentile | transactions a second | threads |"
    );
    println!("|---|--:|--:|--:|--:|");
    row("SQLite", &Database::sqlite()).await;
    #[cfg(feature = "postgres")]
    {
        row("PostgreSQL", &Database::postgres().await).await;
        row("through PgBouncer", &Database::postgres().await.through_pooler()).await;
    }
}
