//! The stream trigger beside a plain rdkafka loop, on a real broker:
//! `scripts/with-kafka cargo bench -p retry-host-tests --bench stream --features kafka`.

use futures_util::future::join_all;
use hostkit::kafka::Topic;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use retry_host::{Batch, BoxError, KafkaEvent, KafkaStream, StreamTrigger};
use std::time::{Duration, Instant};
use tokio::sync::watch;

/// For each partition.
const EVENTS: usize = 200_000;
const BATCH: usize = 100;
const RUNS: usize = 9;

fn settings(topic: &Topic) -> [(&'static str, String); 6] {
    [
        ("bootstrap.servers", topic.servers.clone()),
        ("group.id", fastrand::u64(..).to_string()),
        ("auto.offset.reset", "earliest".to_owned()),
        ("enable.auto.commit", "false".to_owned()),
        ("fetch.queue.backoff.ms", "20".to_owned()),
        ("fetch.wait.max.ms", "10".to_owned()),
    ]
}

/// Commits each partition after every `BATCH` events. The time starts at the first one.
fn plain(topic: &Topic, partitions: usize) -> Duration {
    let settings = settings(topic).map(|(key, value)| (key.to_owned(), value));
    let consumer: BaseConsumer = ClientConfig::from_iter(settings).create().unwrap();
    consumer.subscribe(&[&topic.name]).unwrap();
    let mut start = None;
    for message in consumer.iter().take(EVENTS * partitions) {
        let message = message.unwrap();
        start.get_or_insert_with(Instant::now);
        let next = message.offset() + 1;
        if usize::try_from(next).unwrap() % BATCH == 0 {
            let mut offsets = TopicPartitionList::new();
            offsets
                .add_partition_offset(&topic.name, message.partition(), Offset::Offset(next))
                .unwrap();
            consumer.commit(&offsets, CommitMode::Sync).unwrap();
        }
    }
    start.unwrap().elapsed()
}

/// Counts the events, and notes when the first came. Those of the `stuck` partition never end.
/// The receiver is woken after each `step` events.
async fn trigger(
    source: KafkaStream,
    stuck: i32,
    step: usize,
) -> (StreamTrigger, watch::Receiver<(usize, Option<Instant>)>) {
    let (counter, progress) = watch::channel((0, None));
    let handler = move |batch: Batch<KafkaEvent>| {
        let counter = counter.clone();
        async move {
            if batch.events()[0].partition() == stuck {
                batch.stopping().await;
            }
            counter.send_if_modified(|(count, start)| {
                start.get_or_insert_with(Instant::now);
                let steps = *count / step;
                *count += batch.events().len();
                *count / step > steps
            });
            Ok::<(), BoxError>(())
        }
    };
    let builder = StreamTrigger::builder("bench", source, handler).batch_size(BATCH);
    (builder.skip_failed_batches().start().await.unwrap(), progress)
}

async fn ours(topic: &Topic, partitions: usize, commit_interval: Duration) -> Duration {
    let source = KafkaStream::new([&topic.name], settings(topic)).unwrap();
    let all = EVENTS * partitions;
    let (trigger, mut progress) =
        trigger(source.with_commit_interval(commit_interval), -1, all).await;
    let took = progress.wait_for(|(count, _)| *count == all).await.unwrap().1.unwrap().elapsed();
    trigger.shutdown().await.unwrap();
    took
}

async fn rates(partitions: u8) {
    let (topic, count) = (Topic::create(partitions.into()).await, usize::from(partitions));
    for partition in 0..partitions {
        for _ in 0..EVENTS / 10_000 {
            join_all((0..10_000).map(|_| topic.push(partition.into(), "a small event"))).await;
        }
    }
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..RUNS {
        times[0].push(ours(&topic, count, Duration::ZERO).await);
        times[1].push(plain(&topic, count));
        times[2].push(ours(&topic, count, Duration::from_secs(1)).await);
    }
    let events = f64::from(u32::try_from(EVENTS * count).unwrap());
    let [ours, plain, spaced] =
        times.map(|mut times| events / times.select_nth_unstable(RUNS / 2).1.as_secs_f64());
    println!("| {partitions} | {ours:.0} | {plain:.0} | {spaced:.0} |");
}

/// Both partitions get the same events, of 10 kB that do not compress.
async fn memory_while_stuck() {
    let topic = Topic::create(2).await;
    let (_trigger, mut progress) =
        trigger(KafkaStream::new([&topic.name], settings(&topic)).unwrap(), 0, 1).await;
    let noise = || std::iter::repeat_with(fastrand::alphanumeric).take(10_000).collect::<String>();
    let texts: Vec<String> = std::iter::repeat_with(noise).take(100).collect();
    for megabytes in 1..=400 {
        join_all(
            [0, 1]
                .into_iter()
                .flat_map(|partition| texts.iter().map(move |text| (partition, text)))
                .map(|(partition, text)| topic.push(partition, text)),
        )
        .await;
        progress.wait_for(|(count, _)| *count >= megabytes * texts.len()).await.unwrap();
        if [50, 400].contains(&megabytes) {
            let resident = testkit::memory::resident_bytes() / 1_048_576.0;
            println!("{resident:.0} MiB are resident with {megabytes} MB behind a stuck partition");
        }
    }
}

#[tokio::main]
async fn main() {
    // This comes first, because the allocator keeps what the other runs have used.
    memory_while_stuck().await;
    println!(
        "| partitions | trigger, events a second | plain loop | trigger, one commit a second |"
    );
    println!("|--:|--:|--:|--:|");
    rates(1).await;
    rates(4).await;
}
