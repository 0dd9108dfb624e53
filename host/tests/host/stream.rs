use crate::log::{Log, logging};
use proptest::prelude::*;
use retry_host::{
    Batch, BoxError, InvocationRecord, MemoryStream, RecordTooLarge, StreamTrigger,
    StreamTriggerBuilder,
};
use retry_runtime::fixed_delay_retry;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::time::Duration;
use testkit::time::{secs, timed};
use tokio::time::sleep;

/// The events and the retry count of each attempt.
type Attempts = Log<(Vec<u32>, u32)>;

/// A batch fails as often as its first event's last digit says.
#[fixed_delay_retry(3, "1m", context = ctx)]
async fn index(batch: Batch<u32>, attempts: Attempts) -> Result<(), BoxError> {
    attempts.push((batch.events().to_vec(), ctx.retry_count()));
    if ctx.retry_count() < batch.events()[0] % 10 { Err("down".into()) } else { Ok(()) }
}

fn stream(partitions: &[&[u32]]) -> MemoryStream<u32> {
    let stream = MemoryStream::new(partitions.len());
    for (partition, events) in partitions.iter().enumerate() {
        for event in *events {
            stream.push(partition, *event);
        }
    }
    stream
}

fn builder(
    stream: &MemoryStream<u32>,
    attempts: &Attempts,
) -> StreamTriggerBuilder<MemoryStream<u32>> {
    let attempts = attempts.clone();
    StreamTrigger::builder("index", stream.clone(), move |batch| index(batch, attempts.clone()))
        .batch_size(2)
}

#[tokio::test(start_paused = true)]
async fn a_retrying_partition_stalls_only_itself() {
    let (stream, attempts) = (stream(&[&[12, 20, 30], &[40, 50, 60]]), Log::new());
    let _trigger = builder(&stream, &attempts).skip_failed_batches().start().await.unwrap();
    sleep(secs(90)).await;
    assert_eq!((stream.checkpoint(0), stream.checkpoint(1)), (0, 3));
    stream.drained().await;
    let first: Vec<_> = attempts.all().into_iter().filter(|(events, _)| events[0] < 40).collect();
    assert_eq!(first, [(vec![12, 20], 0), (vec![12, 20], 1), (vec![12, 20], 2), (vec![30], 0)]);
}

#[tokio::test(start_paused = true)]
async fn a_batch_too_large_for_the_destination_is_split_and_one_event_stalls_its_partition() {
    let events = testkit::events::Events::collect(true);
    let (stream, records) =
        (stream(&[&[19, 29, 39, 49, 59], &[69, 1_000_000_009, 79]]), Log::new());
    let destination = logging!(records, |record: InvocationRecord| {
        let payload: Value = record.request_payload().parse()?;
        if record.is_only_copy() && payload["events"].to_string().len() > 7 {
            Err(RecordTooLarge::new(7))?;
        }
        records.push((record.request_id().to_owned(), payload));
    });
    let builder = builder(&stream, &Log::new()).batch_size(5).on_failure(destination);
    let _trigger = builder.start().await.unwrap();
    sleep(secs(600)).await;
    assert_eq!((stream.checkpoint(0), stream.checkpoint(1)), (5, 0));

    let (ids, mut payloads): (BTreeSet<_>, Vec<_>) = records.all().into_iter().unzip();
    payloads.sort_by_key(|payload| payload["partition"].to_string());
    let parts: Vec<_> = payloads.iter().map(|payload| &payload["events"]).collect();
    assert_eq!((ids.len(), json!(parts)), (4, json!([[19, 29], [39], [49, 59], [69]])));
    let stalls = events.json().into_iter().filter(|event| event["event"].is_string());
    let stalls: Vec<_> =
        stalls.map(|event| json!([event["level"], event["partition"], event["event"]])).collect();
    assert!(stalls.len() > 5);
    assert_eq!(stalls.last().unwrap(), &json!(["ERROR", "1", "number 2 after the checkpoint"]));
}

#[tokio::test(start_paused = true)]
async fn the_checkpoint_waits_for_the_dead_letter() {
    let (stream, attempts, tries) = (stream(&[&[9, 10, 20]]), Log::new(), Log::<Value>::new());
    let destination = logging!(tries, |record: InvocationRecord| {
        if tries.push(serde_json::to_value(record)?) < 9 {
            Err("down")?;
        }
    });
    let _trigger = builder(&stream, &attempts).on_failure(destination).start().await.unwrap();
    sleep(secs(185)).await;
    assert_eq!((stream.checkpoint(0), attempts.all().len()), (0, 4));
    stream.drained().await;
    let records = tries.all();
    assert_eq!((records.len(), &records[0], attempts.all().len()), (9, &records[8], 5));
    assert_eq!(records[0]["requestPayload"], json!({"partition": "0", "events": [9, 10]}));
}

#[tokio::test(start_paused = true)]
async fn skipping_is_an_explicit_choice() {
    let (stream, attempts) = (stream(&[&[9, 10, 20]]), Log::new());
    let both = builder(&stream, &attempts).skip_failed_batches().on_failure(Log::<Value>::new());
    for builder in [builder(&stream, &attempts), both] {
        assert!(
            builder
                .start()
                .await
                .unwrap_err()
                .to_string()
                .contains("`skip_failed_batches()` to lose it")
        );
    }
    assert!(builder(&stream, &attempts).skip_failed_batches().batch_size(0).start().await.is_err());
    let _trigger = builder(&stream, &attempts).skip_failed_batches().start().await.unwrap();
    assert_eq!(timed(stream.drained()).await.1, secs(180));
}

#[tokio::test(start_paused = true)]
async fn shutdown_checkpoints_only_what_succeeds_within_the_grace_period() {
    // After 150 s the first is dropped in its wait, or else fails for good; the second succeeds.
    for (grace, elapsed, second_checkpoint) in [(10, 10, 0), (100, 30, 1)] {
        let (stream, attempts, failures) = (stream(&[&[9], &[3]]), Log::new(), Log::<Value>::new());
        let first = builder(&stream, &attempts)
            .grace_period(secs(grace))
            .on_failure(failures.clone())
            .start()
            .await
            .unwrap();
        sleep(secs(150)).await;
        assert_eq!(timed(first.shutdown()).await.1, secs(elapsed));
        assert_eq!(
            (stream.checkpoint(0), stream.checkpoint(1), failures.all().len()),
            (0, second_checkpoint, 0)
        );

        let again = Log::new();
        let _second = builder(&stream, &again).skip_failed_batches().start().await.unwrap();
        stream.drained().await;
        assert_eq!(again.all().into_iter().find(|(events, _)| *events == [9]), Some((vec![9], 0)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_retry_is_not_taken_for_exhaustion() {
    #[fixed_delay_retry(-1, "1h", cancel = batch.stopping())]
    async fn cancellable(batch: Batch<u32>) -> Result<(), BoxError> {
        Err(batch.partition().into())
    }
    let (stream, failures) = (stream(&[&[1]]), Log::<Value>::new());
    let trigger = StreamTrigger::builder("f", stream.clone(), cancellable)
        .on_failure(failures.clone())
        .start()
        .await
        .unwrap();
    sleep(secs(5)).await;
    stream.revoke(0);
    sleep(secs(5)).await;
    assert_eq!(timed(trigger.shutdown()).await.1, Duration::ZERO);
    assert_eq!((stream.checkpoint(0), failures.all().len()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn an_error_that_comes_with_the_loss_is_not_checkpointed() {
    let (stream, calls) = (stream(&[&[1]]), Log::new());
    let (revoker, log) = (stream.clone(), calls.clone());
    let handler = move |_| {
        let first = log.push(()) == 1;
        if first {
            revoker.revoke(0);
        }
        std::future::ready(if first { Err("fenced") } else { Ok(()) })
    };
    let _trigger = StreamTrigger::builder("f", stream.clone(), handler)
        .skip_failed_batches()
        .start()
        .await
        .unwrap();
    stream.drained().await;
    assert_eq!(calls.all().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn retries_end_when_the_partition_is_lost() {
    let (stream, attempts) = (stream(&[&[3]]), Log::new());
    let _trigger = builder(&stream, &attempts).skip_failed_batches().start().await.unwrap();
    sleep(secs(70)).await;
    stream.revoke(0);
    stream.drained().await;
    assert_eq!(
        attempts.all().iter().map(|(_, count)| *count).collect::<Vec<_>>(),
        [0, 1, 0, 1, 2, 3]
    );
}

/// One run of a worker: its grace period, the revocations that it meets, and how it ends.
#[derive(Clone, Debug)]
struct Life {
    grace_seconds: u64,
    /// Each is a wait in half minutes, and a partition.
    revocations: [(u64, usize); 3],
    shuts_down: bool,
}

fn life() -> impl Strategy<Value = Life> {
    (0..90_u64, prop::array::uniform3((0..8_u64, 0..3_usize)), any::<bool>()).prop_map(
        |(grace_seconds, revocations, shuts_down)| Life { grace_seconds, revocations, shuts_down },
    )
}

/// `None` is a worker that is left in peace until the stream is drained.
fn live(
    life: Option<Life>,
    stream: &MemoryStream<u32>,
    builder: StreamTriggerBuilder<MemoryStream<u32>>,
) {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    // Dropping the runtime is the crash: no task gets another turn.
    runtime.unwrap().block_on(async {
        let grace = life.as_ref().map_or(0, |life| life.grace_seconds);
        let trigger = builder.grace_period(secs(grace)).start().await.unwrap();
        let Some(life) = life else {
            return tokio::time::timeout(secs(86_400), stream.drained()).await.unwrap();
        };
        for (wait, partition) in life.revocations {
            sleep(secs(wait * 30)).await;
            stream.revoke(partition);
        }
        if life.shuts_down {
            trigger.shutdown().await.unwrap();
        }
    });
}

proptest! {
    #![proptest_config(testkit::properties::seeded(60))]

    #[test]
    fn no_stop_crash_or_rebalance_skips_an_event(
        failures_of_each in prop::collection::vec(0..6_u32, 30),
        lives in prop::collection::vec(life(), 1..8),
    ) {
        let events: Vec<u32> = (0..).zip(failures_of_each).map(|(number, fails)| number * 10 + fails).collect();
        let stream = stream(&events.chunks(10).collect::<Vec<_>>());
        let (attempts, failures) = (Log::new(), Log::<Value>::new());
        for life in lives.into_iter().map(Some).chain([None]) {
            live(life, &stream, builder(&stream, &attempts).on_failure(failures.clone()));
        }
        let succeeded = attempts.all().into_iter().filter(|(events, count)| *count >= events[0] % 10);
        let dead = failures.all().into_iter().flat_map(|record| {
            serde_json::from_value::<Vec<u32>>(record["requestPayload"]["events"].clone()).unwrap()
        });
        let ended: BTreeSet<_> = succeeded.flat_map(|(events, _)| events).chain(dead).collect();
        assert_eq!(ended, events.into_iter().collect());
    }
}

#[tokio::test(start_paused = true)]
async fn halving_a_failed_batch_dead_letters_only_the_bad_events() {
    let events: Vec<u32> = (0..3300).collect();
    let (stream, done, failures) = (stream(&[&events]), Log::new(), Log::<Value>::new());
    let is_bad = |event: &u32| event % 100 == 37;
    let handler = logging!(done, |batch: Batch<u32>| {
        if batch.events().iter().any(is_bad) {
            Err("bad")?;
        }
        done.push(batch.events().to_vec());
    });
    let builder = StreamTrigger::builder("index", stream.clone(), handler).bisect_failed_batches();
    let _trigger = builder.on_failure(failures.clone()).start().await.unwrap();
    stream.drained().await;
    let (bad, good): (Vec<u32>, Vec<u32>) = events.into_iter().partition(is_bad);
    let letters =
        failures.all().into_iter().map(|record| record["requestPayload"]["events"].clone());
    assert!(letters.eq(bad.into_iter().map(|event| json!([event]))));
    assert_eq!(done.all().concat(), good);
}
