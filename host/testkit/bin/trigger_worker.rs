//! The process that the triggers' fault tests kill. It prints what its handler does.
//!
//! `trigger_worker timer STORE SKEW_SECONDS`, or `trigger_worker kafka TOPIC PROTOCOL COMMIT_INTERVAL_MS REFRESH_MS`.
//! `PROTOCOL` is an index into `hostkit::kafka::PROTOCOLS`, and `REFRESH_MS` is how often it asks for metadata.

use retry_host::{BoxError, Timer, TimerContext};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use tokio::time::sleep;

async fn timer(location: &str, skew: u64) -> Result<(), BoxError> {
    let run = async |timer: TimerContext| {
        let second = timer.scheduled().duration_since(UNIX_EPOCH)?.as_secs();
        println!("began {second} {}", std::process::id());
        sleep(Duration::from_millis(500)).await;
        println!("ended {second} {}", std::process::id());
        Ok::<(), BoxError>(())
    };
    let builder = Timer::builder("job", "* * * * * *".parse()?, run).singleton(true);
    let builder = builder.clock_starts_at(SystemTime::now() + Duration::from_secs(skew));
    let _timer = builder.store(hostkit::database::open(location).await?).start().await?;
    std::future::pending().await
}

#[cfg(feature = "kafka")]
async fn kafka(
    topic: &str,
    protocol: usize,
    commit_interval: u64,
    refresh: &str,
) -> Result<(), BoxError> {
    use hostkit::kafka::{PROTOCOLS, setting};
    use retry_host::{Batch, KafkaEvent, KafkaStream, StreamTrigger};
    let handle = async |batch: Batch<KafkaEvent>| {
        for event in batch.events() {
            sleep(Duration::from_millis(5)).await;
            println!("{} {}", event.partition(), event.offset());
        }
        Ok::<(), BoxError>(())
    };
    let servers = setting("KAFKA_SERVERS");
    let mut settings =
        [&[("bootstrap.servers", &*servers), ("group.id", topic)], PROTOCOLS[protocol]].concat();
    settings.push(("topic.metadata.refresh.interval.ms", refresh));
    // The group notices a kill only when the session ends. Under the new protocol the broker sets its length.
    if !settings.contains(&("group.protocol", "consumer")) {
        settings.push(("session.timeout.ms", "6000"));
    }
    let source = KafkaStream::new([topic], settings)?
        .with_commit_interval(Duration::from_millis(commit_interval));
    let builder =
        StreamTrigger::builder("index", source, handle).batch_size(7).skip_failed_batches();
    Ok(builder.start().await?.stopped().await?)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    match &std::env::args().collect::<Vec<_>>()[..] {
        [_, role, location, skew] if role == "timer" => timer(location, skew.parse()?).await,
        #[cfg(feature = "kafka")]
        [_, role, topic, protocol, interval, refresh] if role == "kafka" => {
            kafka(topic, protocol.parse()?, interval.parse()?, refresh).await
        }
        _ => Err("see the first lines of this program for its arguments".into()),
    }
}
