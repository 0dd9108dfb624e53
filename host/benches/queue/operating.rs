//! What producers and operators do: `invoke`, `invoke_all`, `stats`, and a million dead letters.

use crate::work_off::EVENTS;
use crate::{EVENT, median};
use hostkit::database::Database;
use retry_host::{BoxError, InvocationContext, Invoker, Queue};
use std::cell::Cell;
use std::time::{Duration, Instant};
use testkit::memory::resident_bytes;
use tokio::sync::mpsc;

const MILLION: u32 = 1_000_000;

fn events(count: u32) -> impl Iterator<Item = String> {
    (0..count).map(|_| EVENT.to_owned())
}

async fn queue_of(database: &Database, waiting: u32) -> Queue<String> {
    let queue = database.store().await.queue("bench").with_capacity(u64::MAX);
    for _ in 0..waiting / 1000 {
        queue.invoke_all(events(1000)).await.unwrap();
    }
    queue
}

/// The median milliseconds of a call on each queue. They take turns, so a busy moment hits both.
async fn milliseconds(queues: &[Queue<String>; 2], call: impl AsyncFn(&Queue<String>)) -> [f64; 2] {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..201 {
        for (times, queue) in times.iter_mut().zip(queues) {
            let start = Instant::now();
            call(queue).await;
            times.push(start.elapsed());
        }
    }
    times.map(|mut times| times.select_nth_unstable(100).1.as_secs_f64() * 1000.0)
}

async fn calls_row(name: &str, new: impl AsyncFn() -> Database) {
    let databases = [new().await, new().await];
    let queues = [queue_of(&databases[0], 1000).await, queue_of(&databases[1], MILLION).await];
    let stats = milliseconds(&queues, async |queue| _ = queue.stats().await.unwrap()).await;
    let invoke =
        milliseconds(&queues, async |queue| _ = queue.invoke(EVENT.to_owned()).await.unwrap())
            .await;
    let invoke_all = median(async || {
        let database = new().await;
        let (queue, start) = (queue_of(&database, 0).await, Instant::now());
        queue.invoke_all(events(EVENTS)).await.unwrap();
        f64::from(EVENTS) / start.elapsed().as_secs_f64()
    });
    let invoke_all = invoke_all.await;
    println!(
        "| {name} | {:.2}, {:.2} | {:.2}, {:.2} | {invoke_all:.0} |",
        stats[0], stats[1], invoke[0], invoke[1]
    );
}

pub async fn calls() {
    println!(
        "| with 1,000 and 1,000,000 waiting | `stats`, ms | `invoke`, ms | `invoke_all`, events a second |"
    );
    println!("|---|--:|--:|--:|");
    calls_row("SQLite", async || Database::sqlite()).await;
    #[cfg(feature = "postgres")]
    calls_row("PostgreSQL", Database::postgres).await;
    #[cfg(feature = "queue-peers")]
    println!(
        "| graphile-worker's `addJobs` | | | {:.0} |",
        median(async || crate::peers::graphile::on_node(&["add"]).await).await
    );
}

/// Runs `work` beside a worker of another function, with a store of its own, that is given one event
/// after another.
async fn letters_row(name: &str, database: &Database, work: impl Future<Output = u64>) {
    let (sender, mut news) = mpsc::unbounded_channel();
    let handler = move |(): (), _: InvocationContext| std::future::ready(sender.send(()));
    let worker =
        Invoker::builder("other", handler).store(database.store().await).start().await.unwrap();
    let (before, start) = (resident_bytes(), Instant::now());
    let (longest, peak) = (Cell::new(Duration::ZERO), Cell::new(before));
    let watch = async {
        loop {
            let start = Instant::now();
            worker.invoke(()).await.unwrap();
            news.recv().await;
            longest.set(longest.get().max(start.elapsed()));
            peak.set(peak.get().max(resident_bytes()));
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        letters = work => assert_eq!(letters, u64::from(MILLION)),
        () = watch => {}
    }
    let (seconds, growth) = (start.elapsed().as_secs_f64(), (peak.get() - before) / 1_048_576.0);
    println!("| {name} | {seconds:.1} | {growth:.0} | {} |", longest.get().as_millis());
}

async fn letters_rows(name: &str, database: Database) {
    let queue = queue_of(&database, 0).await;
    let never = async |_: String, _: InvocationContext| Ok::<(), BoxError>(());
    let failing = Invoker::builder("bench", never).store(database.store().await).concurrency(0);
    let failing = failing.start().await.unwrap();
    for _ in 0..MILLION / 1000 {
        failing.invoke_all(events(1000)).await.unwrap();
    }
    failing.shutdown().await.unwrap();

    // In pages of the size that `retry-admin` exports.
    let read = async {
        let (mut after, mut letters) = (None, 0);
        while let page @ [.., last] = &queue.dead_letters(after, 200).await.unwrap()[..] {
            (after, letters) = (Some(last.position()), letters + page.len() as u64);
        }
        letters
    };
    letters_row(&format!("{name}, read"), &database, read).await;
    letters_row(&format!("{name}, redrive"), &database, async {
        queue.redrive_all().await.unwrap()
    })
    .await;
}

pub async fn letters() {
    println!("| a million dead letters | seconds | added MiB | another event's longest wait, ms |");
    println!("|---|--:|--:|--:|");
    letters_rows("SQLite", Database::sqlite()).await;
    #[cfg(feature = "postgres")]
    letters_rows("PostgreSQL", Database::postgres().await).await;
}
