//! PostgreSQL as people run it.

use crate::log::{Log, logging};
use futures_util::future::join_all;
use hostkit::database::{Database, setting};
use retry_host::{BoxError, Error, InvocationContext, Invoker, Store};
use retry_runtime::{Classify, ErrorClass, RetryPolicy};
use sqlx::Executor;
use std::collections::HashSet;
use std::error::Error as _;
use std::time::Duration;
use testkit::proxy::Proxy;
use testkit::time::secs;
use tokio::time::{sleep, timeout};

/// Takes an event through a retry to a dead letter, and on to a redrive. Returns its error text.
async fn work(store: Store, event: &str) -> String {
    let fail = async |text: String, _: InvocationContext| Err::<(), _>(text);
    let builder =
        Invoker::builder("f", fail).store(store).policy(RetryPolicy::fixed_delay(1, secs(0)));
    let invoker = builder.start().await.unwrap();
    let id = invoker.invoke(event.to_owned()).await.unwrap();
    timeout(secs(60), invoker.drained()).await.unwrap().unwrap();
    assert!(invoker.redrive(&id).await.unwrap());
    invoker.drained().await.unwrap();
    invoker.shutdown().await.unwrap();
    invoker.dead_letters(None, 100).await.unwrap().pop().unwrap().error_message().to_owned()
}

async fn create_role(database: &Database, role: &str) {
    let create = format!(
        "DO $$ BEGIN CREATE ROLE {role} LOGIN PASSWORD 'right'; EXCEPTION WHEN duplicate_object THEN END $$"
    );
    database.execute(&create).await;
}

fn as_user(database: &Database, user: &str) -> String {
    database.location.replace("postgres@", &format!("{user}@"))
}

fn assert_permanent(error: &Error, cause: &str) {
    assert_eq!(error.classify(), ErrorClass::Permanent, "{error}");
    assert!(error.source().unwrap().to_string().contains(cause), "{error}");
}

#[tokio::test]
async fn a_latin1_database_takes_any_text() {
    let database = Database::postgres_with("ENCODING LATIN1 LOCALE 'C' TEMPLATE template0").await;
    assert_eq!(work(database.store().await, "“é” 🦀").await, "“é” 🦀");
}

#[tokio::test]
async fn every_sslmode() {
    let database = Database::postgres().await;
    create_role(&database, "secure").await;
    database.execute("GRANT ALL ON SCHEMA public TO secure").await;
    let open = async |host: &str, mode: &str, is_trusted: bool| {
        let root = if is_trusted {
            format!("&sslrootcert={}", setting("DATABASE_CA"))
        } else {
            String::new()
        };
        let url = as_user(&database, "secure").replace("127.0.0.1", host);
        Store::postgres(format!("{url}?sslmode={mode}{root}")).await
    };
    for mode in ["allow", "prefer", "require", "verify-ca"] {
        let store = open("127.0.0.1", mode, mode == "verify-ca").await.unwrap();
        assert_eq!(work(store, mode).await, mode);
    }
    assert_eq!(work(open("localhost", "verify-full", true).await.unwrap(), "full").await, "full");
    assert_permanent(&open("127.0.0.1", "disable", false).await.unwrap_err(), "no encryption");
    assert_permanent(&open("127.0.0.1", "verify-ca", false).await.unwrap_err(), "UnknownIssuer");
    assert_permanent(
        &open("127.0.0.1", "verify-full", true).await.unwrap_err(),
        "not valid for name",
    );
    let without_tls = format!("{}?sslmode=require", database.through_pooler().location);
    assert_permanent(&Store::postgres(without_tls).await.unwrap_err(), "does not support TLS");
}

#[tokio::test]
async fn a_wrong_password_is_permanent_and_a_closed_port_is_not() {
    let database = Database::postgres().await;
    create_role(&database, "guarded").await;
    let error = Store::postgres(as_user(&database, "guarded:wrong")).await.unwrap_err();
    assert_permanent(&error, "password authentication failed");
    assert!(!format!("{error} {error:?}").contains("wrong"));

    let proxy = Proxy::to(database.address()).await.unwrap();
    proxy.go_down();
    let error = Store::postgres(database.location_at(&proxy.address)).await.unwrap_err();
    assert_eq!((error.classify(), error.source().is_some()), (ErrorClass::Transient, true));
}

#[tokio::test]
async fn a_role_without_create_works_once_the_owner_has_migrated() {
    let database = Database::postgres().await;
    create_role(&database, "modest").await;
    database.execute(include_str!("../data/store-v1.postgres.sql")).await;
    database
        .execute("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO modest")
        .await;
    let error = Store::postgres(as_user(&database, "modest")).await.unwrap_err();
    assert_permanent(&error, "permission denied");
    assert!(error.to_string().contains("as a user who owns them"), "{error}");

    database.store().await;
    let store = Store::postgres(as_user(&database, "modest")).await.unwrap();
    assert_eq!(work(store, "it runs").await, "it runs");
}

#[tokio::test]
async fn a_schema_that_appears_later_does_not_hide_the_tables() {
    let database = Database::postgres().await;
    database.execute(include_str!("../data/store-v1.postgres.sql")).await;
    database.execute("CREATE SCHEMA postgres").await;
    work(database.store().await, "text").await;
    assert_eq!(
        database.number("SELECT count(*) FROM pg_tables WHERE schemaname = 'postgres'").await,
        0
    );
    assert_eq!(database.number("SELECT count(*) FROM public.retry_dead_letters").await, 2);
}

#[tokio::test]
async fn work_goes_on_within_a_minute_when_a_proxy_goes_silent() {
    let database = Database::postgres().await;
    let proxy = Proxy::to(database.address()).await.unwrap();
    let (store, runs) =
        (Store::postgres(database.location_at(&proxy.address)).await.unwrap(), Log::new());
    let mut invokers = Vec::new();
    for function in 0..20 {
        let handler =
            logging!(runs, |_: u8, context: InvocationContext| runs.push(context.retry_count()));
        let builder = Invoker::builder(format!("f{function}"), handler).store(store.clone());
        invokers.push(builder.start().await.unwrap());
    }
    let busy = invokers.iter().map(async |invoker| {
        let mut accepted = 0;
        while accepted < 30 {
            accepted += u32::from(invoker.invoke(0).await.is_ok());
        }
        invoker.drained().await.unwrap();
    });
    let silence = async {
        runs.reaches(100).await;
        proxy.start_afresh();
    };
    timeout(secs(60), async { tokio::join!(join_all(busy), silence) }).await.unwrap();
    assert!(runs.all().len() >= 600 && runs.all().iter().all(|retries| *retries == 0));
}

#[tokio::test]
async fn a_row_that_is_committed_late_is_found_under_an_old_snapshot() {
    let (database, runs) = (Database::postgres().await, Log::new());
    let handler = logging!(runs, |number: u32, _: InvocationContext| runs.push(number));
    let builder = Invoker::builder("f", handler).policy(RetryPolicy::fixed_delay(0, secs(0)));
    let invoker = builder.store(database.store().await).start().await.unwrap();
    let mut slow = database.connect().await;
    let insert = "BEGIN; INSERT INTO retry_queue (function, due_at, enqueued_at, request_id, payload) VALUES ('f', 1, 1, 'late', '7')";
    slow.execute(insert).await.unwrap();
    join_all((0..20_000).map(|_| invoker.invoke(0))).await;
    invoker.drained().await.unwrap();
    slow.execute("COMMIT").await.unwrap();
    assert_eq!(runs.reaches(20_001).await.last(), Some(&7));
}

#[tokio::test]
async fn a_signal_goes_out_for_an_event_that_its_own_process_cannot_take() {
    let database = Database::postgres().await;
    let mut listener = sqlx::postgres::PgListener::connect(&database.location).await.unwrap();
    listener.listen("retry_queue").await.unwrap();
    let stuck = |(): (), _: InvocationContext| std::future::pending::<Result<(), BoxError>>();
    let builder = Invoker::builder("resize", stuck).store(database.store().await).concurrency(1);
    let invoker = builder.start().await.unwrap();
    tokio::try_join!(invoker.invoke(()), invoker.invoke(())).unwrap();
    let signal = timeout(secs(60), listener.recv()).await.unwrap().unwrap();
    assert!(signal.payload().ends_with(" resize"));
}

#[tokio::test]
async fn a_migration_gives_way_to_a_long_reader_and_loses_nothing_if_it_is_killed() {
    let database = Database::postgres().await;
    database.execute(include_str!("../data/store-v1.postgres.sql")).await;
    let mut reader = database.connect().await;
    reader.execute("BEGIN; SELECT FROM retry_queue").await.unwrap();
    let kill = async {
        let waiting = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'";
        sleep(Duration::from_millis(1500)).await;
        assert_eq!(database.number("SELECT count(*) FROM retry_queue").await, 4);
        while database.number(waiting).await == 0 {}
    };
    let (opened, ()) = tokio::join!(Store::postgres(&database.location), kill);
    assert_eq!(opened.unwrap_err().classify(), ErrorClass::Transient);
    assert_eq!(
        database.number("SELECT count(*) FROM pg_tables WHERE tablename LIKE 'retry%'").await,
        5
    );
    drop(reader);
    database.store().await;
    assert_eq!(database.number("SELECT count(*) FROM retry_queue WHERE lapses IS NULL").await, 4);
}

/// So many quick events are claimed on two connections and removed on a third.
#[tokio::test]
async fn a_long_queue_keeps_its_order_and_a_late_row_does_not_wait_for_its_end() {
    const EVENTS: i64 = 60_000;
    let (database, runs) = (Database::postgres().await, Log::new());
    let store = database.store().await;
    let insert = |numbers: &str| {
        format!(
            "INSERT INTO retry_queue (function, due_at, enqueued_at, request_id, payload)
             SELECT 'f', 1 + sign(n), 1, n, n::text::bytea FROM generate_series({numbers}) AS n;"
        )
    };
    let count = format!("INSERT INTO retry_backlogs VALUES ('f', {EVENTS} + 1)");
    database.execute(&(insert(&format!("1, {EVENTS}")) + &count)).await;
    // If this machine stalls, the claims that wait go back to the queue, and may be overtaken.
    let watch = "CREATE TABLE given_back (number bigint);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO given_back VALUES (NEW.request_id::bigint); RETURN NULL; END';
        CREATE TRIGGER watch AFTER UPDATE ON retry_queue
            FOR EACH ROW WHEN (NEW.token IS NULL) EXECUTE FUNCTION note()";
    database.execute(watch).await;
    let handler = logging!(runs, |number: i64, _: InvocationContext| runs.push(number));
    let builder = Invoker::builder("f", handler).policy(RetryPolicy::fixed_delay(0, secs(0)));
    let mut slow = database.connect().await;
    slow.execute(sqlx::AssertSqlSafe(format!("BEGIN; {}", insert("0, 0")))).await.unwrap();
    let invoker = builder.store(store).concurrency(1).start().await.unwrap();
    runs.reaches(5000).await;
    slow.execute("COMMIT").await.unwrap();
    invoker.drained().await.unwrap();

    let mut runs = runs.all();
    assert_ne!(runs.last(), Some(&0));
    let given_back = sqlx::query_scalar("SELECT number FROM given_back");
    let given_back: Vec<i64> = given_back.fetch_all(&mut slow).await.unwrap();
    let given_back: HashSet<i64> = given_back.into_iter().chain([0]).collect();
    assert!(runs.iter().filter(|number| !given_back.contains(number)).is_sorted());
    runs.sort_unstable();
    assert!(runs.into_iter().eq(0..=EVENTS), "each event runs once");
    assert_eq!(database.number("SELECT backlog FROM retry_backlogs").await, 0);
}

#[tokio::test]
async fn when_half_of_a_large_claim_fails_each_event_still_runs_once() {
    const EVENTS: u32 = 1500;
    let (database, runs) = (Database::postgres().await, Log::new());
    let store = database.store().await;
    store.queue("f").invoke_all(0..EVENTS).await.unwrap();
    // Sequences keep their values through a rollback.
    let fail_once = "CREATE SEQUENCE last_token; CREATE SEQUENCE second_halves;
        CREATE FUNCTION fail_once() RETURNS trigger LANGUAGE plpgsql AS $$
            DECLARE claimed bigint := (SELECT max(token) FROM held);
            BEGIN
                PERFORM pg_advisory_xact_lock(1);
                IF claimed = (SELECT last_value FROM last_token) THEN
                    IF nextval('second_halves') = 1 THEN RAISE SQLSTATE '57014'; END IF;
                END IF;
                PERFORM setval('last_token', claimed);
                RETURN NULL;
            END $$;
        CREATE TRIGGER fail_once AFTER UPDATE ON retry_queue REFERENCING NEW TABLE AS held
            FOR EACH STATEMENT EXECUTE FUNCTION fail_once()";
    database.execute(fail_once).await;
    let handler = logging!(runs, |number: u32, context: InvocationContext| runs
        .push((number, context.retry_count())));
    let invoker = Invoker::builder("f", handler).store(store).concurrency(1000);
    timeout(secs(60), invoker.start().await.unwrap().drained()).await.unwrap().unwrap();

    assert!(database.number("SELECT nextval('second_halves')").await > 1, "no claim was shared");
    let mut runs = runs.all();
    runs.sort_unstable();
    assert!(runs.into_iter().eq((0..EVENTS).map(|number| (number, 0))));
}

#[tokio::test]
async fn no_secret_in_a_stores_url_is_repeated() {
    let (database, events) = (Database::postgres().await, testkit::events::Events::collect(true));
    let (url, address) = (&database.location, database.address());
    for mistyped in [
        format!("{url}&password=hunter2"),
        format!("{url};password=hunter2"),
        format!("{url}?sslmode=disable?password=hunter2"),
        format!("{url}?user=postgres password=hunter2"),
        format!("postgres://{address}&password=hunter2"),
        format!("postgres://127.0.0.1:1/hunter2@{address}/postgres"),
    ] {
        let error = Store::postgres(&mistyped).await.unwrap_err();
        assert_eq!(error.kind(), retry_host::ErrorKind::InvalidSetting, "{mistyped}");
        assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
    }
    let error = Store::sqlite(as_user(&database, "postgres:hunter2")).await.unwrap_err();
    assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");

    let unknown = format!("{url}?sslpassword=hunter2&pasword=hunter2&application_name=kept");
    let _store = Store::postgres(unknown).await.unwrap();
    let named = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'kept'";
    assert!(database.number(named).await > 0);
    let log = events.text();
    assert!(log.contains("sslpassword") && !log.contains("hunter2"), "{log}");
}

#[tokio::test]
async fn a_url_with_several_hosts_is_refused_for_that() {
    let database = Database::postgres().await;
    let (url, address) = (&database.location, database.address());
    for several in [
        database.location_at(&format!("{address},{address}")),
        database.location_at("127.0.0.1,127.0.0.1"),
        database.location_at(&format!("[::1]:1,{address}")),
        format!("{url}?host=127.0.0.1,127.0.0.1"),
        format!("{url}?host=127.0.0.1%2C127.0.0.1"),
        format!("{url}?hostaddr=127.0.0.1,127.0.0.1"),
        format!("{url}?port=1,2"),
    ] {
        let error = Store::postgres(&several).await.unwrap_err();
        assert_eq!(error.kind(), retry_host::ErrorKind::InvalidSetting, "{several}");
        assert!(error.to_string().contains("several hosts"), "{error}");
    }
    Store::postgres(as_user(&database, "postgres:a,b")).await.unwrap();
}
