//! What an operator asks: where an event is, who works on a queue, and what a redrive would do.

use crate::log::{Log, logging};
use crate::place::{Place, on_every_database, on_every_store};
use hostkit::database::Database;
use retry_host::EventRef::{Id, Key};
use retry_host::EventState::{Delayed, Due, Retrying, Running};
use retry_host::{
    BoxError, ErrorKind, InvocationContext, InvokeOptions, Invoker, Queue, QueuedEvent,
    RedriveOptions, Timer, TimerContext,
};
use retry_runtime::RetryPolicy;
use std::time::{Duration, SystemTime};
use testkit::time::{secs, until};

const HOUR: Duration = Duration::from_secs(3600);

fn key(key: &str) -> InvokeOptions {
    InvokeOptions::new().key(key)
}

async fn split(queue: &Queue<u32>, most: u64) -> String {
    let counts = queue.count_waiting(most).await.unwrap();
    format!("{} {} {}", counts.due(), counts.delayed(), counts.retrying())
}

/// The waiting events, read two at a time.
async fn waiting(queue: &Queue<u32>) -> Vec<u32> {
    let mut all: Vec<QueuedEvent> = Vec::new();
    loop {
        let page = queue.waiting_events(all.last().map(QueuedEvent::position), 2).await.unwrap();
        if page.is_empty() {
            return all
                .iter()
                .map(|event| serde_json::from_slice(event.payload()).unwrap())
                .collect();
        }
        all.extend(page);
    }
}

/// A worker with one slot, whose handler never ends for 0, and fails the first attempt at 1.
async fn worker(place: &Place, runs: &Log<u32>) -> Invoker<u32> {
    let runs = runs.clone();
    let handler = move |number: u32, context: InvocationContext| {
        runs.push(number);
        async move {
            match (number, context.retry_count()) {
                (0, _) => std::future::pending().await,
                (1, 0) => Err::<(), BoxError>("busy".into()),
                _ => Ok(()),
            }
        }
    };
    let builder = Invoker::builder("f", handler).store(place.store().await).concurrency(1);
    builder.policy(RetryPolicy::fixed_delay(1, HOUR)).timeout(secs(600)).start().await.unwrap()
}

async fn an_event_is_found_in_each_state(place: Place) {
    let (store, runs) = (place.store().await, Log::new());
    let (queue, twin): (Queue<u32>, Queue<u32>) = (store.queue("f"), store.queue("g"));
    let _worker = worker(&place, &runs).await;
    let retrying = queue.invoke_with(1, key("retrying")).await.unwrap();
    until(async || split(&queue, 9).await == "0 0 1").await;
    let running = queue.invoke_with(0, key("running")).await.unwrap();
    runs.reaches(2).await;
    queue.pause().await.unwrap();
    let delayed = queue.invoke_with(2, key("delayed").delay(2 * HOUR)).await.unwrap();
    let due = queue.invoke_with(3, key("due")).await.unwrap();
    queue.invoke_all(4..8).await.unwrap();

    for (id, state) in
        [(&retrying, Retrying), (&running, Running), (&delayed, Delayed), (&due, Due)]
    {
        let (name, upper) = (state.to_string(), id.to_uppercase());
        for wanted in [Id(&upper), Key(&name)] {
            let event = queue.find(wanted).await.unwrap().unwrap();
            assert_eq!(
                (event.request_id(), event.state(), event.key()),
                (&**id, state, Some(&*name))
            );
            assert_eq!(event.due_at().is_some(), matches!(state, Retrying | Delayed));
            assert!(twin.cancel(wanted).await.unwrap().is_none());
        }
    }
    let event = queue.find(Id(&retrying)).await.unwrap().unwrap();
    assert_eq!((event.attempts(), event.last_error()), (1, Some("busy")));
    let wait = event.due_at().unwrap().duration_since(SystemTime::now()).unwrap();
    assert!(HOUR / 2 < wait && wait < HOUR + secs(60), "{wait:?}");
    assert_eq!(waiting(&queue).await, [3, 4, 5, 6, 7, 1, 2]);
    assert_eq!([split(&queue, 5).await, split(&queue, 4).await], ["5 1 1", "4+ 1 1"]);

    let [held] = &queue.running_events(None, 9).await.unwrap()[..] else { panic!() };
    assert!(queue.running_events(Some(held.position()), 9).await.unwrap().is_empty());
    assert!(queue.waiting_events(Some(held.position()), 9).await.is_err());
    for refused in [queue.cancel(Id(&running)).await, queue.run_now(Key("running")).await] {
        let error = refused.unwrap_err();
        assert!(error.kind() == ErrorKind::EventRunning && error.to_string().contains(&running));
    }
    assert_eq!(queue.stats().await.unwrap().running(), 1);
}

async fn a_cancelled_event_never_runs_and_a_hurried_one_runs_first(place: Place) {
    let (queue, runs): (Queue<u32>, _) = (place.store().await.queue("f"), Log::new());
    let ids = queue.invoke_all(2..6).await.unwrap();
    let age = queue.stats().await.unwrap().oldest_age().unwrap();
    tokio::time::sleep(Duration::from_millis(200)).await;
    queue.invoke_with(6, key("a").delay(HOUR)).await.unwrap();
    queue.invoke_with(7, key("b").delay(HOUR)).await.unwrap();
    assert_eq!(queue.cancel(Id(&ids[1])).await.unwrap().unwrap().payload(), b"3");
    assert!(queue.cancel(Id(&ids[1])).await.unwrap().is_none());
    queue.cancel(Key("a")).await.unwrap().unwrap();
    assert_eq!(queue.run_now(Key("b")).await.unwrap().unwrap().state(), Delayed);
    let stats = queue.stats().await.unwrap();
    assert!(
        stats.waiting() == 4 && stats.oldest_age().unwrap() >= age + Duration::from_millis(200)
    );

    queue.invoke_with(1, key("a")).await.unwrap();
    let worker = worker(&place, &runs).await;
    until(async || split(&queue, 9).await == "0 0 1").await;
    assert_eq!(queue.run_now(Key("a")).await.unwrap().unwrap().state(), Retrying);
    worker.drained().await.unwrap();
    assert_eq!(runs.all(), [7, 2, 4, 5, 1, 1]);
    assert_eq!(queue.stats().await.unwrap().waiting(), 0);
}

async fn an_event_is_either_cancelled_or_run(place: Place) {
    let (queue, runs): (Queue<u32>, _) = (place.store().await.queue("f"), Log::new());
    let worker = worker(&place, &runs).await;
    let mut ended = Vec::new();
    for number in 2..60 {
        let id = queue.invoke(number).await.unwrap();
        match queue.cancel(Id(&id)).await {
            Ok(event) => ended.extend(event.map(|_| number)),
            Err(error) => assert_eq!(error.kind(), ErrorKind::EventRunning),
        }
    }
    worker.drained().await.unwrap();
    ended.extend(runs.all());
    ended.sort_unstable();
    assert_eq!(ended, (2..60).collect::<Vec<u32>>());
}

async fn a_few_retries_are_counted_behind_many_delays(place: Place) {
    let queue: Queue<u32> = place.store().await.queue("f");
    queue.invoke_all_with(2..50, InvokeOptions::new().delay(HOUR / 2)).await.unwrap();
    let _worker = worker(&place, &Log::new()).await;
    queue.invoke(1).await.unwrap();
    until(async || split(&queue, u64::MAX).await == "0 48 1").await;
    assert_eq!(split(&queue, 10).await, "0 10+ 1");
}

async fn a_bad_argument_is_named(place: Place) {
    let queue: Queue<u32> = place.store().await.queue("f");
    let long = "k".repeat(1025);
    let mistakes = [
        (queue.cancel(Id("7\0")).await.map(drop), "request id `7\\0`"),
        (queue.dead_letter("7").await.map(drop), "request id `7`"),
        (queue.run_now(Key("")).await.map(drop), "the key is empty"),
        (queue.find(Key(&long)).await.map(drop), "1025 bytes"),
        (queue.invoke_all_with([1, 2], key("k")).await.map(drop), "a key names one event"),
        (
            queue.redrive_with(RedriveOptions::new().request_ids(["7"]), |_| true).await.map(drop),
            "`7`",
        ),
    ];
    for (result, cause) in mistakes {
        let error = result.unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidSetting && error.to_string().contains(cause),
            "{error}"
        );
    }
    assert!(waiting(&queue).await.is_empty());
}

async fn workers_are_listed_while_they_live(place: Place) {
    let queue: Queue<u32> = place.store().await.queue("f");
    let first = worker(&place, &Log::new()).await;
    let never = async |_: u32, _: InvocationContext| Ok::<(), BoxError>(());
    let second =
        place.start(Invoker::builder("f", never).concurrency(7).on_failure(Log::new())).await;
    let _other = place.start(Invoker::builder("g", never)).await;
    assert_eq!(queue.workers().await.unwrap().len(), 2);
    first.shutdown().await.unwrap();
    let [left] = &queue.workers().await.unwrap()[..] else { panic!() };
    let settings = (left.concurrency(), left.has_on_success(), left.has_on_failure());
    assert_eq!(settings, (7, false, true));
    assert!(left.timeout() == secs(30) && left.policy().ends_with("00:00:00.03, 2 retries"));
    second.shutdown().await.unwrap();
    assert!(queue.workers().await.unwrap().is_empty());
}

async fn a_timer_shows_its_last_and_next_run(place: Place) {
    let (store, runs) = (place.store().await, Log::new());
    let handler = logging!(runs, |timer: TimerContext| _ = runs.push(timer.scheduled()));
    let builder = Timer::builder("yearly", "0 0 0 1 7 *".parse().unwrap(), handler);
    let timer = builder.store(store.clone()).run_on_startup(true).start().await.unwrap();
    let scheduled = runs.reaches(1).await[0];
    timer.shutdown().await.unwrap();
    let [status] = &store.timers().await.unwrap()[..] else { panic!() };
    assert_eq!((status.name(), status.last()), ("yearly", Some(scheduled)));
    assert!(status.next() > Some(scheduled) && status.schedule().unwrap().contains("0 0 0 1 7 *"));
}

async fn a_timers_last_failure_outlasts_a_success_and_a_new_schedule(place: Place) {
    let store = place.store().await;
    let mut runs = Vec::new();
    for (schedule, result) in [("0 0 0 1 7 *", Err("é".repeat(600))), ("0 0 0 1 8 *", Ok(()))] {
        let handler = move |_: TimerContext| std::future::ready(result.clone());
        let builder = Timer::builder("yearly", schedule.parse().unwrap(), handler);
        let timer = builder.store(store.clone()).run_on_startup(true).start().await.unwrap();
        until(async || store.timers().await.unwrap()[0].last() > runs.last().copied()).await;
        timer.shutdown().await.unwrap();
        let [status] = &store.timers().await.unwrap()[..] else { panic!() };
        runs.extend(status.last());
        assert_eq!(status.last_failure(), Some((runs[0], &*"é".repeat(512))));
    }
}

async fn letters_that_another_redrive_has_taken_have_not_stayed(place: Place) {
    let never = async |_: u32, _: InvocationContext| Ok::<(), BoxError>(());
    let closed = place.start(Invoker::builder("f", never).concurrency(0)).await;
    for number in 0..300 {
        closed.invoke_with(number, key(&number.to_string())).await.unwrap();
    }
    let queues = [place.store().await, place.store().await].map(|store| store.queue::<u32>("f"));
    for number in ["7", "250"] {
        queues[0].invoke_with(0, key(number)).await.unwrap();
    }
    let redrives =
        queues.each_ref().map(|queue| queue.redrive_with(RedriveOptions::new(), |_| true));
    let outcomes = futures_util::future::try_join_all(redrives).await.unwrap();
    assert_eq!(outcomes[0].redriven() + outcomes[1].redriven(), 298);
    assert_eq!([outcomes[0].stayed(), outcomes[1].stayed()], [2, 2]);
}

async fn a_dry_run_foretells_a_redrive_with_a_limit(place: Place) {
    let never = async |_: u32, _: InvocationContext| Ok::<(), BoxError>(());
    let closed = place.start(Invoker::builder("f", never).concurrency(0)).await;
    for (number, name) in (0..).zip(["live", "twice", "twice"]) {
        closed.invoke_with(number, key(name)).await.unwrap();
    }
    let ids = closed.invoke_all(3..60).await.unwrap();
    let queue: Queue<u32> = place.store().await.queue("f");
    queue.invoke_with(99, key("live")).await.unwrap();
    let redrive = async |options: RedriveOptions| {
        let outcome = queue.redrive_with(options, |letter| letter.payload() != b"4").await.unwrap();
        (outcome.redriven(), outcome.stayed())
    };
    let options = RedriveOptions::new;
    assert_eq!(redrive(options().dry_run(true)).await, (57, 2));
    assert_eq!(redrive(options().dry_run(true).limit(3)).await, (3, 2));
    assert_eq!(redrive(options().limit(0)).await, (0, 0));
    assert_eq!(waiting(&queue).await, [99]);
    assert_eq!(redrive(options().limit(3)).await, (3, 2));
    assert_eq!(redrive(options().request_ids([&ids[50], &ids[0], &ids[40]])).await, (2, 0));
    assert_eq!(waiting(&queue).await, [99, 1, 3, 5, 43, 53]);
    assert!(queue.dead_letter(&ids[0]).await.unwrap().is_none());
    assert_eq!(queue.dead_letter(&ids[1]).await.unwrap().unwrap().payload(), b"4");
    assert_eq!(redrive(options().limit(30)).await, (30, 2));
}

on_every_store!(
    an_event_is_found_in_each_state,
    a_cancelled_event_never_runs_and_a_hurried_one_runs_first,
    an_event_is_either_cancelled_or_run,
    a_few_retries_are_counted_behind_many_delays,
    a_bad_argument_is_named,
    workers_are_listed_while_they_live,
    a_timer_shows_its_last_and_next_run,
    a_timers_last_failure_outlasts_a_success_and_a_new_schedule,
    letters_that_another_redrive_has_taken_have_not_stayed,
    a_dry_run_foretells_a_redrive_with_a_limit
);

/// Runs a statement on a connection of the test's own, and returns its request id.
async fn commit(
    database: &Database,
    queue: &Queue<u32>,
    number: u32,
    options: InvokeOptions,
) -> String {
    let insert = queue.statement_with(number, options).unwrap();
    #[cfg(feature = "postgres")]
    if database.is_postgres() {
        let query = insert
            .parameters()
            .into_iter()
            .fold(sqlx::query(insert.sql()), sqlx::query::Query::bind);
        query.execute(&mut database.connect().await).await.unwrap();
    }
    if !database.is_postgres() {
        let connection = rusqlite::Connection::open(&database.location).unwrap();
        connection.execute(insert.sql(), insert.parameters()).unwrap();
    }
    std::future::ready(insert.request_id().to_owned()).await
}

async fn a_statement_takes_a_key_and_a_delay(database: Database) {
    const ODD: &str = "\0é'🦀";
    let (queue, runs): (Queue<u32>, _) = (database.store().await.queue("f"), Log::new());
    let add = async |number, options| commit(&database, &queue, number, options).await;
    add(2, key("later").delay(HOUR)).await;
    assert_eq!(queue.stats().await.unwrap().oldest_age(), None);
    queue.invoke_with(3, key(ODD)).await.unwrap();
    add(90, key(ODD)).await;
    let first = add(4, key("twice")).await;
    add(91, key("twice")).await;
    add(92, key("cancelled")).await;
    add(93, key("cancelled")).await;
    let duplicate = add(94, key("twice")).await;
    add(5, InvokeOptions::new()).await;
    let hurried = add(6, InvokeOptions::new().delay(HOUR)).await;
    assert_eq!(split(&queue, 99).await, "8 2 0");
    assert_eq!(queue.find(Key("twice")).await.unwrap().unwrap().request_id(), first);
    queue.cancel(Key("cancelled")).await.unwrap().unwrap();
    queue.cancel(Id(&duplicate)).await.unwrap().unwrap();
    assert_eq!(queue.run_now(Id(&hurried)).await.unwrap().unwrap().state(), Delayed);
    assert_eq!(waiting(&queue).await, [3, 2, 90, 4, 91, 5, 6]);

    let worker = worker(&Place::Memory(database.store().await), &runs).await;
    assert_eq!(runs.reaches(4).await, [6, 3, 4, 5]);
    assert_eq!(queue.cancel(Key("later")).await.unwrap().unwrap().state(), Delayed);
    worker.drained().await.unwrap();
    assert_eq!(runs.all().len(), 4);
    assert_eq!(database.number("SELECT backlog FROM retry_backlogs").await, 0);
}

async fn the_event_of_a_dead_worker_can_be_cancelled(database: Database) {
    let queue: Queue<u32> = database.store().await.queue("f");
    let id = queue.invoke(0).await.unwrap();
    database
        .execute(
            "INSERT INTO retry_processes VALUES (1, 9e15); INSERT INTO retry_workers VALUES (5, 1, 'f');
             INSERT INTO retry_worker_settings VALUES (5, 'f', 9e15, 3, false, false, 1000000, 'no retries');
             UPDATE retry_queue SET token = 16777216, due_at = 9e15",
        )
        .await;
    assert_eq!(queue.workers().await.unwrap()[0].concurrency(), 3);
    assert_eq!(queue.cancel(Id(&id)).await.unwrap_err().kind(), ErrorKind::EventRunning);
    database.execute("UPDATE retry_processes SET seen_at = 1").await;
    assert!(queue.workers().await.unwrap().is_empty());
    assert_eq!((waiting(&queue).await, split(&queue, 9).await), (vec![0], "1 0 0".into()));
    assert_eq!(queue.cancel(Id(&id)).await.unwrap().unwrap().state(), Due);
    assert_eq!(queue.stats().await.unwrap().waiting(), 0);
}

on_every_database!(
    a_statement_takes_a_key_and_a_delay,
    the_event_of_a_dead_worker_can_be_cancelled
);

/// The pages that the server reads for an operator's calls, with so many rows of each kind. SQLite's
/// queries have such a test beside them.
#[cfg(feature = "postgres")]
async fn pages_read(rows: u32, is_analyzed: bool) -> i64 {
    let database = Database::postgres().await;
    drop(database.store().await);
    let id = |kind: u32, number: u32| format!("00000000-0000-0000-{kind:04}-{number:012}");
    database.execute(&format!(
        "ALTER TABLE retry_queue SET (autovacuum_enabled = off); ALTER TABLE retry_inbox SET (autovacuum_enabled = off);
         ALTER TABLE retry_dead_letters SET (autovacuum_enabled = off);
         CREATE TEMP VIEW named AS SELECT kind, n, format('00000000-0000-0000-000%s-%s', kind, lpad(n::text, 12, '0')) AS name
             FROM generate_series(1, 6) AS kind, generate_series(1, {rows}) AS n;
         INSERT INTO retry_queue (function, due_at, enqueued_at, token, request_id, key, payload)
             SELECT 'f', CASE kind WHEN 1 THEN 5 ELSE 9e15 + kind END, CASE kind WHEN 2 THEN 9e15 + 2 ELSE 5 END, CASE kind WHEN 4 THEN 1 END, name, name::bytea, '0'
             FROM named WHERE kind < 4 OR (kind, n) = (4, 1) ORDER BY kind, n;
         INSERT INTO retry_inbox (function, request_id, key, payload) SELECT 'f', name, name::bytea, '0' FROM named WHERE kind = 5 ORDER BY n;
         INSERT INTO retry_dead_letters (function, request_id, key, details, payload) SELECT 'f', name, name::bytea, '', '0' FROM named WHERE kind = 6;
         {}",
        if is_analyzed { "ANALYZE" } else { "" }
    )).await;
    let store = database.store().await;
    let queue: Queue<u32> = store.queue("f");
    // A server's process reports what it has read as it ends.
    let pages = async || {
        let others = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
        until(async || database.number(others).await == 0).await;
        database.number("SELECT sum(heap_blks_read + heap_blks_hit + coalesce(idx_blks_read + idx_blks_hit, 0))::bigint FROM pg_statio_user_tables").await
    };
    let before = pages().await;
    for kind in [1, 2, 3, 5] {
        let event = queue.find(Key(&id(kind, rows - 9))).await.unwrap().unwrap();
        assert_eq!(queue.waiting_events(Some(event.position()), 5).await.unwrap().len(), 5);
        queue.run_now(Key(&id(kind, rows - 1))).await.unwrap().unwrap();
        queue.cancel(Key(&id(kind, rows))).await.unwrap().unwrap();
    }
    assert_eq!(queue.find(Id(&id(4, 1))).await.unwrap().unwrap().state(), Running);
    assert_eq!(queue.running_events(None, 5).await.unwrap().len(), 1);
    assert_eq!(split(&queue, 20).await, "20+ 20+ 20+");
    assert_eq!(store.queue_names().await.unwrap(), ["f"]);
    queue.dead_letter(&id(6, rows)).await.unwrap().unwrap();
    for options in
        [RedriveOptions::new().limit(2), RedriveOptions::new().request_ids([id(6, rows)])]
    {
        assert!(queue.redrive_with(options, |_| true).await.unwrap().redriven() > 0);
    }
    pages().await - before
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn postgres_reads_about_as_much_of_a_long_queue_as_of_a_short_one() {
    let short = pages_read(200, false).await;
    for is_analyzed in [false, true] {
        // An index gains a level. To read one kind's rows would take over 300 pages more.
        let long = pages_read(30_000, is_analyzed).await;
        assert!(short > 0 && long < short + 200, "{short} and {long} pages");
    }
}
