//! Each source beside a plain receive-and-delete loop on the same client:
//! `scripts/with-brokers cargo bench --manifest-path host/connectors/Cargo.toml [-- BROKER..]`.
//!
//! Each run fills a fresh queue, and works it off in a process of its own.

mod timed;

use aws_sdk_sqs::types::DeleteMessageBatchRequestEntry;
use brokerkit::azurite::{self, Azurite};
use brokerkit::moto::Moto;
use brokerkit::rabbit::{Classic, Quorum, Rabbit};
use brokerkit::{Broker, fresh_name};
use futures_util::StreamExt;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::types::FieldTable;
use retry_host::{BoxError, InvocationContext, QueueSource, QueueTrigger};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::sync::Notify;

const HIDDEN: Duration = Duration::from_secs(600);
/// The name, the messages in a run, and those in the long run that shows whether memory grows.
/// With a thousand messages or more, Azurite 3.35 may stop answering. Each of moto's calls takes longer
/// the more messages it has.
const BROKERS: [(&str, usize, usize); 6] = [
    ("azurite", 450, 950),
    ("moto", 100, 300),
    ("quorum", 10_000, 50_000),
    ("quorum-ahead", 30_000, 150_000),
    ("classic", 30_000, 150_000),
    ("classic-ahead", 30_000, 150_000),
];

#[derive(serde::Deserialize)]
struct Order {
    id: usize,
}

fn read(body: &[u8]) {
    std::hint::black_box(serde_json::from_slice::<Order>(body).unwrap().id);
}

async fn plain_azurite(queue: &Azurite, mut left: usize) {
    let source = queue.source();
    while left > 0 {
        for message in azurite::receive(source.client()).await {
            read(message.message_text.unwrap().as_bytes());
            let (id, receipt) = message.message_id.zip(message.pop_receipt).unwrap();
            source.client().delete_message(&id, &receipt, None).await.unwrap();
            left -= 1;
        }
    }
}

async fn plain_moto(Moto { client, url, .. }: &Moto, mut left: usize) {
    while left > 0 {
        let request = client.receive_message().queue_url(url).max_number_of_messages(10);
        let messages =
            request.visibility_timeout(600).wait_time_seconds(20).send().await.unwrap().messages;
        let entries = messages.unwrap().into_iter().map(|message| {
            read(message.body.unwrap().as_bytes());
            left -= 1;
            let entry = DeleteMessageBatchRequestEntry::builder().id(left.to_string());
            entry.set_receipt_handle(message.receipt_handle).build().unwrap()
        });
        client
            .delete_message_batch()
            .queue_url(url)
            .set_entries(Some(entries.collect()))
            .send()
            .await
            .unwrap();
    }
}

async fn plain_rabbit<const IS_QUORUM: bool>(
    queue: &Rabbit<IS_QUORUM>,
    prefetch: u16,
    count: usize,
) {
    queue.channel.basic_qos(prefetch, BasicQosOptions::default()).await.unwrap();
    let (name, options) = (queue.name.as_str().into(), BasicConsumeOptions::default());
    let consumer =
        queue.channel.basic_consume(name, "".into(), options, FieldTable::default()).await;
    let mut deliveries = consumer.unwrap().take(count);
    while let Some(Ok(delivery)) = deliveries.next().await {
        read(&delivery.data);
        delivery.ack(BasicAckOptions::default()).await.unwrap();
    }
}

/// The time from the trigger's start until it has removed the last message.
async fn trigger(source: impl QueueSource, count: usize) -> Duration {
    let (left, done) = (Arc::new(AtomicUsize::new(count)), Arc::new(Notify::new()));
    let notify = Arc::clone(&done);
    let handler = move |order: Order, _: InvocationContext| {
        std::hint::black_box(order.id);
        if left.fetch_sub(1, Relaxed) == 1 {
            notify.notify_one();
        }
        std::future::ready(Ok::<(), BoxError>(()))
    };
    let (source, completed) = timed::Timed::new(source);
    let trigger = QueueTrigger::builder("ship", source, handler).start().await.unwrap();
    let start = Instant::now();
    done.notified().await;
    trigger.shutdown().await.unwrap();
    *completed.lock().unwrap() - start
}

/// Works a queue off, and prints the rate and the peak of the resident memory in MiB.
async fn work_off<B: Broker>(
    name: &str,
    count: usize,
    source: Option<impl FnOnce(&B) -> B::Source>,
    plain: impl AsyncFnOnce(&B),
) {
    let (queue, start) = (B::named(name).await, Instant::now());
    let time = match source {
        Some(source) => trigger(source(&queue), count).await,
        None => {
            plain(&queue).await;
            start.elapsed()
        }
    };
    assert!(queue.is_empty().await);
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let peak: f64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    println!("{} {}", f64::from(u32::try_from(count).unwrap()) / time.as_secs_f64(), peak / 1024.0);
}

async fn fill<B: Broker>(name: &str, count: usize) {
    let bodies: Vec<_> =
        (0..count).map(|id| format!(r#"{{"id":{id},"note":"{:180}"}}"#, "")).collect();
    B::named(name).await.send(&bodies).await;
}

async fn child(broker: &str, name: &str, count: usize, is_ours: bool) {
    let prefetch = if broker.ends_with("ahead") { 250 } else { 16 };
    match broker.trim_end_matches("-ahead") {
        "azurite" => {
            let source =
                is_ours.then_some(|queue: &Azurite| queue.source().with_visibility_timeout(HIDDEN));
            work_off(name, count, source, async |queue| plain_azurite(queue, count).await).await;
        }
        "moto" => {
            let source =
                is_ours.then_some(|queue: &Moto| queue.source().with_visibility_timeout(HIDDEN));
            work_off(name, count, source, async |queue| plain_moto(queue, count).await).await;
        }
        "quorum" => {
            let source = is_ours.then_some(|queue: &Quorum| queue.source().with_prefetch(prefetch));
            work_off(name, count, source, async |queue| plain_rabbit(queue, prefetch, count).await)
                .await;
        }
        _ => {
            let source =
                is_ours.then_some(|queue: &Classic| queue.source().with_prefetch(prefetch));
            work_off(name, count, source, async |queue| plain_rabbit(queue, prefetch, count).await)
                .await;
        }
    }
}

/// The rate and the peak memory of one run.
async fn run(broker: &str, count: usize, who: &str) -> (f64, f64) {
    let name = fresh_name();
    match broker.trim_end_matches("-ahead") {
        "azurite" => fill::<Azurite>(&name, count).await,
        "moto" => fill::<Moto>(&name, count).await,
        "quorum" => fill::<Quorum>(&name, count).await,
        _ => fill::<Classic>(&name, count).await,
    }
    let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
    let output =
        command.args(["child", broker, &name, &count.to_string(), who]).output().await.unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let (rate, peak) =
        text.trim().split_once(' ').unwrap_or_else(|| panic!("{}", output.stderr.escape_ascii()));
    (rate.parse().unwrap(), peak.parse().unwrap())
}

#[tokio::main]
async fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if let [first, broker, name, count, who] = &arguments[..]
        && first == "child"
    {
        return child(broker, name, count.parse().unwrap(), who == "ours").await;
    }
    println!(
        "| broker | messages | plain loop | trigger | ratio | MiB | messages | MiB |\n|---|---|---|---|---|---|---|---|"
    );
    for (broker, count, many) in BROKERS {
        if !arguments.is_empty() && !arguments.iter().any(|name| name == broker) {
            continue;
        }
        let (mut plain, mut ours) = (Vec::new(), Vec::new());
        for _ in 0..3 {
            plain.push(run(broker, count, "plain").await);
            ours.push(run(broker, count, "ours").await);
        }
        let [(plain, _), (rate, peak)] = [plain, ours].map(|mut runs| {
            runs.sort_by(|one, other| one.0.total_cmp(&other.0));
            runs[1]
        });
        let (_, longer) = run(broker, many, "ours").await;
        println!(
            "| {broker} | {count} | {plain:.0} | {rate:.0} | {:.2} | {peak:.1} | {many} | {longer:.1} |",
            rate / plain
        );
    }
}
