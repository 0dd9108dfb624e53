//! The timer beside other timers, a wrong clock, a failing store and a handler that hangs.

use crate::log::{Log, logging};
use crate::place::on_every_database;
use hostkit::database::Database;
use retry_host::{BoxError, Store, Timer, TimerBuilder, TimerContext};
use serde_json::Value;
use std::time::{Duration, UNIX_EPOCH};
use testkit::events::Events;
use testkit::time::secs;
use tokio::time::sleep;

const DAY: u64 = 86_400;

/// Logs the scheduled second of each run, which takes a second.
fn builder(schedule: &str, store: &Store, runs: &Log<u64>, now: u64) -> TimerBuilder {
    let handler = logging!(runs, |timer: TimerContext| {
        runs.push(timer.scheduled().duration_since(UNIX_EPOCH)?.as_secs());
        sleep(secs(1)).await;
    });
    let builder = Timer::builder("job", schedule.parse().unwrap(), handler);
    builder.store(store.clone()).clock_starts_at(UNIX_EPOCH + secs(now))
}

async fn run_for(builder: TimerBuilder, seconds: u64) {
    let timer = builder.start().await.unwrap();
    sleep(secs(seconds)).await;
    timer.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn replicas_on_one_store_share_their_occurrences_unless_told_not_to() {
    let once = &[60, 120][..];
    for (is_singleton, expected) in
        [(None, once), (Some(true), once), (Some(false), &[60, 60, 60, 120, 120, 120])]
    {
        let (store, runs) = (Store::memory(), Log::new());
        let replica = || {
            let builder = builder("0 * * * * *", &store, &runs, 0);
            run_for(is_singleton.into_iter().fold(builder, TimerBuilder::singleton), 150)
        };
        tokio::join!(replica(), replica(), replica());
        assert_eq!(runs.all(), expected);
    }
}

#[tokio::test]
async fn a_singleton_without_a_store_is_refused() {
    let builder = Timer::builder("job", "1m".parse().unwrap(), async |_| Ok::<(), BoxError>(()));
    let error = builder.singleton(true).start().await.unwrap_err();
    assert_eq!(error.kind(), retry_host::ErrorKind::InvalidSetting);
    assert!(error.to_string().contains("call `store`"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_singleton_takes_over_a_run_that_shutdown_cut_off() {
    let (store, runs) = (Store::memory(), Log::new());
    let replica =
        || builder("0 * * * * *", &store, &runs, 0).singleton(true).grace_period(Duration::ZERO);
    let first = replica().start().await.unwrap();
    sleep(Duration::from_millis(100)).await;
    let stop = async {
        runs.reaches(1).await;
        first.shutdown().await.unwrap();
    };
    tokio::join!(run_for(replica(), 150), stop);
    assert_eq!(runs.all(), [60, 60, 120]);
}

#[tokio::test(start_paused = true)]
async fn during_a_deploy_both_schedules_run_and_a_common_occurrence_once() {
    let (store, runs) = (Store::memory(), Log::new());
    let replica = |schedule| run_for(builder(schedule, &store, &runs, 0).singleton(true), 400);
    tokio::join!(replica("0 */2 * * * *"), replica("0 */3 * * * *"));
    assert_eq!(runs.all(), [120, 180, 240, 360]);
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_was_ahead_does_not_stop_the_schedule() {
    let (store, runs, events) = (Store::memory(), Log::new(), Events::collect(true));
    run_for(builder("0 * * * * *", &store, &runs, DAY), 70).await;
    run_for(builder("0 * * * * *", &store, &runs, 70), 70).await;
    // A small step back repeats nothing.
    run_for(builder("0 * * * * *", &store, &runs, 110), 80).await;
    assert_eq!(runs.all(), [DAY + 60, 120, 180]);
    let [warning] = &events.json()[..] else { panic!("{}", events.text()) };
    assert_eq!(warning["message"], "the clock has been set back");
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_hangs_is_warned_of_and_can_be_timed_out() {
    let hang = |_: TimerContext| std::future::pending::<Result<(), BoxError>>();
    let builder = || Timer::builder("job", "1m".parse().unwrap(), hang).clock_starts_at(UNIX_EPOCH);
    let events = Events::collect(true);
    run_for(builder(), 400).await;
    let warned_at: Vec<Value> =
        events.json().iter().map(|event| event["running_for_s"].clone()).collect();
    assert_eq!(warned_at, [61, 122, 244]);

    let failures = Log::<Value>::new();
    run_for(builder().timeout(secs(10)).on_failure(failures.clone()), 200).await;
    let kinds: Vec<Value> = failures
        .all()
        .iter()
        .map(|record| record["responsePayload"]["errorType"].clone())
        .collect();
    assert_eq!(kinds, ["Sandbox.Timedout"; 3]);
}

async fn a_status_that_could_not_be_written_is_tried_again(database: Database) {
    let store = database.store().await;
    for (is_singleton, recovers) in [(false, true), (true, true), (false, false)] {
        let (events, steps) = (Events::collect(true), Log::new());
        let handler = logging!(steps, |_: TimerContext| {
            steps.push("ran");
            steps.reaches(2).await;
        });
        let timer = Timer::builder("job", "1d".parse().unwrap(), handler).store(store.clone());
        database.execute("DELETE FROM retry_timers").await;
        let timer = timer.singleton(is_singleton).run_on_startup(true).start().await.unwrap();
        steps.reaches(1).await;
        database.execute("ALTER TABLE retry_timers RENAME TO elsewhere").await;
        steps.push("away");
        while !events.text().contains("the backend failed") {
            sleep(Duration::from_millis(10)).await;
        }
        if recovers {
            database.execute("ALTER TABLE elsewhere RENAME TO retry_timers").await;
            let unwritten =
                r#"SELECT count(*) FROM retry_timers WHERE status LIKE '%"last":null%'"#;
            while database.number(unwritten).await > 0 {
                sleep(Duration::from_millis(10)).await;
            }
        }
        assert_eq!((timer.shutdown().await.is_ok(), steps.all()), (recovers, vec!["ran", "away"]));
    }
}

on_every_database!(a_status_that_could_not_be_written_is_tried_again);

#[tokio::test(start_paused = true)]
async fn a_run_that_a_stalled_process_starts_late_is_past_due() {
    let runs = Log::new();
    let handler = logging!(runs, |timer: TimerContext| _ = runs.push(timer.is_past_due()));
    let builder = Timer::builder("job", "0 * * * * *".parse().unwrap(), handler);
    let _timer = builder.clock_starts_at(UNIX_EPOCH).start().await.unwrap();
    sleep(secs(59)).await;
    tokio::time::advance(secs(40)).await;
    assert_eq!(runs.reaches(2).await, [true, false]);
}

#[tokio::test(start_paused = true)]
async fn a_last_run_that_lies_in_the_future_is_forgotten() {
    let (store, lasts) = (Store::memory(), Log::new());
    run_for(builder("0 * * * * *", &store, &Log::new(), DAY), 70).await;
    let handler = logging!(lasts, |timer: TimerContext| _ = lasts.push(timer.last()));
    let builder = Timer::builder("job", "0 * * * * *".parse().unwrap(), handler);
    run_for(builder.store(store).clock_starts_at(UNIX_EPOCH), 70).await;
    assert_eq!(lasts.all(), [None]);
}

#[tokio::test(start_paused = true)]
async fn a_healthy_replica_does_not_erase_anothers_failure() {
    let (store, mut timers) = (Store::memory(), Vec::new());
    for (length, result) in [(1, Err("down")), (2, Ok(()))] {
        let handler = move |_: TimerContext| async move {
            sleep(secs(length)).await;
            result
        };
        let builder =
            Timer::builder("job", "0 * * * * *".parse().unwrap(), handler).singleton(false);
        timers
            .push(builder.clock_starts_at(UNIX_EPOCH).store(store.clone()).start().await.unwrap());
    }
    sleep(secs(90)).await;
    assert_eq!(
        store.timers().await.unwrap()[0].last_failure(),
        Some((UNIX_EPOCH + secs(60), "down"))
    );
}
