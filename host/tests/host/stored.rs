//! What is in a database: an old one, a newer one, a damaged one and one that fails.

use crate::log::{Log, logging};
use hostkit::database::{Database, open};
use retry_host::{
    BoxError, Condition, ErrorKind, InvocationContext, InvokeOptions, Invoker, LastAttempt, Store,
    Timer, TimerContext,
};
use retry_runtime::RetryPolicy;
use serde_json::{Value, json};
use std::time::UNIX_EPOCH;
use testkit::time::secs;

/// The fixtures hold a new event, one between retries, one whose worker was killed, an undelivered
/// record with its dead letter, and a timer's status. They must never be regenerated.
async fn version_1_opens_whole(database: &Database) {
    let (runs, failures) = (Log::new(), Log::<Value>::new());
    let handler = logging!(runs, |text: String, context: InvocationContext| runs
        .push((text, context.retry_count())));
    let builder = Invoker::builder("resize", handler).policy(RetryPolicy::fixed_delay(5, secs(0)));
    let invoker =
        builder.store(database.store().await).on_failure(failures.clone()).start().await.unwrap();
    invoker.drained().await.unwrap();
    let mut runs = runs.all();
    runs.sort();
    assert_eq!(runs, [("held".to_owned(), 1), ("new".to_owned(), 0), ("waiting".to_owned(), 1)]);

    let [letter] = &invoker.dead_letters(None, 10).await.unwrap()[..] else { panic!() };
    assert_eq!(
        (letter.payload(), letter.condition(), letter.error_message()),
        (&br#""dead""#[..], Condition::RetriesExhausted, "bad")
    );
    let [record] = &failures.all()[..] else { panic!() };
    assert_eq!(
        (&record["requestContext"]["requestId"], &record["requestPayload"]),
        (&json!(letter.request_id()), &json!("dead"))
    );

    let times = Log::new();
    let handler =
        logging!(times, |timer: TimerContext| _ = times.push((timer.last(), timer.scheduled())));
    let builder = Timer::builder("daily", "0 0 0 * * *".parse().unwrap(), handler);
    let _timer = builder.store(database.store().await).start().await.unwrap();
    let (last, scheduled) = times.reaches(1).await[0];
    assert_eq!(
        (last.unwrap().duration_since(UNIX_EPOCH).unwrap().as_secs(), scheduled),
        (0, UNIX_EPOCH + secs(86_400))
    );
}

/// These fixtures hold a paused queue with an event between retries, two whose process was killed,
/// one with a key, and a dead letter with its record. Another queue has an event in the inbox.
async fn migration_2_opens_whole(database: &Database) {
    let (store, runs, failures) = (database.store().await, Log::new(), Log::<Value>::new());
    let queue = store.queue::<String>("resize");
    queue.invoke_with("again".into(), InvokeOptions::new().key("order-7")).await.unwrap();
    assert_eq!(crate::queue::counts(&queue).await, [4, 0, 1, 1]);
    assert!(queue.stats().await.unwrap().is_paused());
    queue.resume().await.unwrap();
    for name in store.queue_names().await.unwrap() {
        let handler = logging!(runs, |text: String, context: InvocationContext| runs
            .push(format!("{text} {}", context.retry_count())));
        let builder = Invoker::builder(name, handler).policy(RetryPolicy::fixed_delay(5, secs(0)));
        let invoker =
            builder.store(store.clone()).on_failure(failures.clone()).start().await.unwrap();
        tokio::time::timeout(secs(120), invoker.drained()).await.unwrap().unwrap();
    }
    let mut runs = runs.all();
    runs.sort();
    assert_eq!(runs, ["held 0", "held too 0", "inbox 0", "keyed 0", "waiting 1"]);
    assert_eq!(failures.all()[0]["requestPayload"], "dead");
    let letter = queue.dead_letters(None, 10).await.unwrap().remove(0);
    assert_eq!(
        (letter.error_message(), letter.last_attempt(), letter.arrived_at()),
        ("bad", None, None)
    );
}

#[tokio::test]
async fn sqlite_after_migration_2() {
    let database = Database::sqlite();
    std::fs::write(&database.location, include_bytes!("../data/store-v2.sqlite")).unwrap();
    migration_2_opens_whole(&database).await;
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn postgres_after_migration_2() {
    let database = Database::postgres().await;
    database.execute(include_str!("../data/store-v2.postgres.sql")).await;
    migration_2_opens_whole(&database).await;
}

/// These hold the same, but the pause is years old and the dead letter has the waiting event's key.
/// The event in the inbox has a key and a delay, and a timer has an undelivered record.
async fn migration_3_opens_whole(database: &Database) {
    let (store, runs, failures) = (database.store().await, Log::new(), Log::<Value>::new());
    let queue = store.queue::<String>("resize");
    assert_eq!(crate::queue::counts(&queue).await, [4, 0, 1, 1]);
    let letter = queue.dead_letters(None, 1).await.unwrap().remove(0);
    assert_eq!(
        (letter.key(), letter.last_attempt(), letter.attempts(), letter.error_type()),
        (Some("order-7"), Some(LastAttempt::Failed), Some(1), Some("Error"))
    );
    assert!(letter.arrived_at().unwrap() < letter.failed_at());
    assert_eq!(queue.redrive(letter.request_id()).await.unwrap_err().kind(), ErrorKind::KeyInUse);
    queue.resume().await.unwrap();
    // Under Lambda's policy the events would be too old, if the pause counted.
    for (name, policy) in
        [("resize", RetryPolicy::lambda()), ("index", RetryPolicy::fixed_delay(0, secs(0)))]
    {
        let handler = logging!(runs, |text: String, context: InvocationContext| runs
            .push(format!("{text} {}", context.retry_count())));
        let builder = Invoker::builder(name, handler).policy(policy).on_failure(failures.clone());
        let invoker = builder.store(store.clone()).start().await.unwrap();
        tokio::time::timeout(secs(120), invoker.drained()).await.unwrap().unwrap();
    }
    let mut runs = runs.all();
    runs.sort();
    assert_eq!(runs, ["held 0", "held too 0", "inbox 0", "keyed 0", "waiting 1"]);

    let nothing = async |_: TimerContext| Ok::<(), BoxError>(());
    let builder = Timer::builder("yearly", "0 0 0 1 1 *".parse().unwrap(), nothing);
    let _timer = builder.store(store).on_failure(failures.clone()).start().await.unwrap();
    let records = failures.reaches(2).await;
    let errors = records.iter().map(|record| &record["responsePayload"]["errorMessage"]);
    assert_eq!(errors.collect::<Vec<_>>(), ["bad", "no report"]);
}

#[tokio::test]
async fn sqlite_after_migration_3() {
    let database = Database::sqlite();
    std::fs::write(&database.location, include_bytes!("../data/store-v3.sqlite")).unwrap();
    migration_3_opens_whole(&database).await;
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn postgres_after_migration_3() {
    let database = Database::postgres().await;
    database.execute(include_str!("../data/store-v3.postgres.sql")).await;
    migration_3_opens_whole(&database).await;
}

async fn several_processes_migrate_at_once(database: &Database) {
    futures_util::future::join_all((0..6).map(|_| database.store())).await;
    assert_eq!(database.number("SELECT count(*) FROM retry_migrations").await, 3);
    assert_eq!(database.number("SELECT version FROM retry_schema").await, 1);
}

async fn a_later_migration_is_no_obstacle(database: &Database) {
    let later =
        "INSERT INTO retry_migrations VALUES (4); ALTER TABLE retry_queue ADD COLUMN later text";
    database.execute(later).await;
    a_result_is_kept_until_the_store_is_back(database).await;
}

async fn a_newer_schema_is_refused_by_name(database: &Database, name: &str) {
    database.execute("UPDATE retry_schema SET version = 2").await;
    let error = open(&database.location).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NewerSchema);
    let message = error.to_string();
    assert!(
        message.contains(name)
            && message.contains("has schema version 2")
            && message.ends_with("upgrade retry-host"),
        "{message}"
    );
}

async fn a_result_is_kept_until_the_store_is_back(database: &Database) {
    let (gate, runs) = (Log::new(), Log::new());
    let waits = gate.clone();
    let handler = logging!(runs, |_: u8, _: InvocationContext| runs.push(()));
    let handler = move |event, context| {
        let (call, gate) = (handler(event, context), waits.clone());
        async move {
            let result = call.await;
            gate.reaches(1).await;
            result
        }
    };
    let invoker =
        Invoker::builder("outage", handler).store(database.store().await).start().await.unwrap();
    invoker.invoke(1).await.unwrap();
    runs.reaches(1).await;
    database.execute("ALTER TABLE retry_queue RENAME TO elsewhere").await;
    gate.push(());
    assert_eq!(invoker.invoke(2).await.unwrap_err().kind(), ErrorKind::Storage);
    database.execute("ALTER TABLE elsewhere RENAME TO retry_queue").await;
    invoker.drained().await.unwrap();
    assert_eq!(runs.all().len(), 1);
    invoker.shutdown().await.unwrap();
}

#[tokio::test]
async fn sqlite() {
    let database = Database::sqlite();
    std::fs::write(&database.location, include_bytes!("../data/store-v1.sqlite")).unwrap();
    several_processes_migrate_at_once(&database).await;
    version_1_opens_whole(&database).await;
    a_later_migration_is_no_obstacle(&database).await;
    a_newer_schema_is_refused_by_name(&database, "events.db").await;
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn postgres() {
    let database = Database::postgres().await;
    database.execute(include_str!("../data/store-v1.postgres.sql")).await;
    several_processes_migrate_at_once(&database).await;
    version_1_opens_whole(&database).await;
    a_later_migration_is_no_obstacle(&database).await;
    a_newer_schema_is_refused_by_name(&database, "PostgreSQL database retry_").await;

    let missing = database.location.replace("postgres@", "postgres:secret@") + "_missing";
    let message = Store::postgres(missing).await.unwrap_err().to_string();
    assert!(message.contains("does not exist") && !message.contains("secret"), "{message}");
    assert_eq!(Store::postgres("events.db").await.unwrap_err().kind(), ErrorKind::InvalidSetting);
}

#[tokio::test]
async fn damaged_rows_become_dead_letters_with_their_bytes() {
    let (database, failures) = (Database::sqlite(), Log::<Value>::new());
    let store = database.store().await;
    database
        .execute("INSERT INTO retry_queue (id, function, lane, due_at, token, enqueued_at, request_id, progress, payload) VALUES (1, 'f', 0, 0, NULL, 0, 'id', '{broken', x'ff7b')")
        .await;
    let builder = Invoker::builder("f", async |_: u8, _: InvocationContext| Ok::<(), BoxError>(()));
    let invoker = builder
        .store(store)
        .policy(RetryPolicy::fixed_delay(1, secs(0)))
        .on_failure(failures.clone())
        .start()
        .await
        .unwrap();
    invoker.drained().await.unwrap();
    assert_eq!(failures.all()[0]["requestPayload"], serde_json::json!({"base64": "/3s="}));
    database.execute("UPDATE retry_dead_letters SET details = ''").await;
    assert_eq!(invoker.dead_letters(None, 1).await.unwrap()[0].payload(), b"\xff{");
}

#[tokio::test]
async fn a_file_that_is_no_database_is_refused_and_left_alone() {
    let database = Database::sqlite();
    std::fs::write(&database.location, "notes ".repeat(100)).unwrap();
    let message = Store::sqlite(&database.location).await.unwrap_err().to_string();
    assert!(message.contains("events.db") && message.contains("not a database"), "{message}");
    assert_eq!(std::fs::read_to_string(&database.location).unwrap(), "notes ".repeat(100));
}

#[tokio::test]
async fn an_empty_path_is_refused() {
    let error = Store::sqlite("").await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::InvalidSetting && error.to_string().contains("empty"),
        "{error}"
    );
}

#[tokio::test]
async fn sqlites_own_name_for_memory_works() {
    let fail = async |(): (), _: InvocationContext| Err::<(), _>("no");
    let builder = Invoker::builder("f", fail).policy(RetryPolicy::fixed_delay(1, secs(1)));
    let invoker = builder.store(Store::sqlite(":memory:").await.unwrap()).start().await.unwrap();
    invoker.invoke(()).await.unwrap();
    invoker.drained().await.unwrap();
    assert_eq!(invoker.dead_letters(None, 10).await.unwrap().len(), 1);
}
