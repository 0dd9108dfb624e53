//! The records of a timer's failed runs, while its destination or its store fails.

use crate::log::{Log, logging};
use crate::place::{Place, on_every_database, on_every_store};
use hostkit::database::Database;
use retry_host::{BoxError, InvocationRecord, Timer, TimerBuilder, TimerContext};
use retry_runtime::ClassifyExt;
use serde_json::{Value, json};
use std::time::{Duration, UNIX_EPOCH};
use testkit::events::Events;
use testkit::time::{secs, timed};
use tokio::time::{Instant, sleep};

/// Each run fails, with its number as the error.
fn failing(schedule: &str, runs: &Log<()>) -> TimerBuilder {
    let handler =
        logging!(runs, |_: TimerContext| Err::<(), _>(runs.push(()).to_string()).throttled()?);
    Timer::builder("job", schedule.parse().unwrap(), handler)
}

async fn refuse(_: InvocationRecord) -> Result<(), BoxError> {
    Err("down".into())
}

fn numbers(records: &[Value]) -> Vec<u32> {
    let error = |record: &Value| record["responsePayload"]["errorMessage"].as_str()?.parse().ok();
    records.iter().map(|record| error(record).unwrap()).collect()
}

fn drops(events: &Events) -> Vec<Value> {
    let drops = events.json().into_iter().filter(|event| event["records"].is_number());
    drops.map(|event| json!([event["level"], event["records"], event["cause"]])).collect()
}

#[tokio::test(start_paused = true)]
async fn a_destination_that_fails_or_hangs_holds_no_run_up_and_gets_the_latest_thousand() {
    for hang in [0, 60] {
        let (events, runs, records) = (Events::collect(true), Log::new(), Log::new());
        let back_at = Instant::now() + secs(1003);
        let destination = logging!(records, |record: InvocationRecord| {
            if Instant::now() < back_at {
                sleep(secs(hang)).await;
                Err("down")?;
            }
            records.push((serde_json::to_value(record)?, back_at.elapsed()));
        });
        let builder = failing("1s", &runs).clock_starts_at(UNIX_EPOCH).on_failure(destination);
        let timer = builder.start().await.unwrap();
        sleep(Duration::from_millis(1_100_500)).await;
        timer.shutdown().await.unwrap();

        let (records, delays): (Vec<_>, Vec<_>) = records.all().into_iter().unzip();
        let (numbers, drops) = (numbers(&records), drops(&events));
        assert_eq!((runs.all().len(), numbers.len() + drops.len()), (1100, 1100));
        assert!(numbers.into_iter().eq(u32::try_from(drops.len()).unwrap() + 1..=1100));
        // The backoff is random. One record goes for each run up to the first delivery.
        assert!(delays[0] <= secs(hang + 60), "{:?}", delays[0]);
        let dropped_by_then = secs(drops.len() as u64)..=secs(drops.len() as u64 + 1);
        assert!(dropped_by_then.contains(&(secs(3) + delays[0])), "{}", drops.len());
        assert_eq!(drops[0], json!(["ERROR", 1, "too many wait"]));
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_store_records_have_the_grace_period_and_their_loss_is_told() {
    let events = Events::collect(true);
    let timer = failing("1m", &Log::new()).on_failure(refuse).start().await.unwrap();
    sleep(secs(150)).await;
    assert_eq!(timed(timer.shutdown()).await.1, secs(10));
    assert_eq!(drops(&events), [json!(["ERROR", 2, "the timer has stopped"])]);
}

async fn records_outlive_a_restart_and_replicas_send_each_once(place: Place) {
    let (runs, sent) = (Log::new(), Log::new());
    for run in 1..=3 {
        let builder = failing("1d", &runs).store(place.store().await).run_on_startup(true);
        let refusals = Log::new();
        let destination =
            logging!(refusals, |_: InvocationRecord| Err::<(), _>(refusals.push(()).to_string())?);
        let timer = builder.on_failure(destination).start().await.unwrap();
        runs.reaches(run).await;
        refusals.reaches(2).await;
        timer.shutdown().await.unwrap();
    }
    let destination = logging!(sent, |record: InvocationRecord| {
        sleep(Duration::from_millis(50)).await;
        sent.push((record.error_message().unwrap(), record.error_code()));
    });
    let replica = async || {
        let builder = failing("1d", &runs).store(place.store().await);
        let timer = builder.on_failure(destination.clone()).start().await.unwrap();
        sent.reaches(3).await;
        timer.shutdown().await.unwrap();
    };
    tokio::join!(replica(), replica());
    let mut sent = sent.all();
    sent.sort();
    assert_eq!(sent, ["1", "2", "3"].map(|run| (run.to_owned(), Some(429))));
}

on_every_store!(records_outlive_a_restart_and_replicas_send_each_once);

async fn a_record_that_the_store_refuses_is_sent_from_memory(database: Database) {
    let (store, records) = (database.store().await, Log::<Value>::new());
    database.execute("ALTER TABLE retry_timer_records RENAME TO elsewhere").await;
    let builder = failing("1d", &Log::new()).store(store).run_on_startup(true);
    let timer = builder.on_failure(records.clone()).start().await.unwrap();
    assert_eq!(numbers(&records.reaches(1).await), [1]);
    timer.shutdown().await.unwrap();
}

async fn past_a_thousand_records_the_timers_oldest_goes(database: Database) {
    let (store, events) = (database.store().await, Events::collect(true));
    let rows = vec!["('other', 'kept'), ('job', 'old')"; 1000].join(", ");
    database
        .execute(&format!("INSERT INTO retry_timer_records (timer, record) VALUES {rows}"))
        .await;
    // Another process holds them.
    let now = UNIX_EPOCH.elapsed().unwrap().as_micros();
    database.execute(&format!("UPDATE retry_timer_records SET taken_at = {now} + 10000000")).await;
    let builder = failing("1d", &Log::new()).store(store).run_on_startup(true);
    let timer = builder.on_failure(refuse).start().await.unwrap();
    while drops(&events).is_empty() {
        sleep(Duration::from_millis(10)).await;
    }
    timer.shutdown().await.unwrap();
    assert_eq!(drops(&events), [json!(["ERROR", 1, "too many wait"])]);
    assert_eq!(database.number("SELECT count(*) FROM retry_timer_records").await, 2000);
    assert_eq!(
        database.number("SELECT min(id) FROM retry_timer_records WHERE timer = 'job'").await,
        4
    );
}

on_every_database!(
    a_record_that_the_store_refuses_is_sent_from_memory,
    past_a_thousand_records_the_timers_oldest_goes
);
