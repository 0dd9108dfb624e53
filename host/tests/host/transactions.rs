//! An event inside the caller's own transaction.

use crate::log::{Log, logging};
use crate::queue::counts;
use hostkit::database::Database;
use retry_host::{InvocationContext, Invoker, Queue, Statement};

const TEXT: &str = "nul \0, “é” 🦀 and '); DROP TABLE retry_inbox; --";

/// `run` gets a statement, and whether to commit it.
async fn only_a_commit_adds_the_event(database: &Database, run: impl AsyncFn(&Statement, bool)) {
    let store = database.store().await;
    let queue: Queue<String> = store.queue("it's");
    let add = async |commits| {
        let insert = queue.statement(TEXT.to_owned()).unwrap();
        run(&insert, commits).await;
        (insert.request_id().to_owned(), TEXT.to_owned())
    };
    add(false).await;
    assert_eq!(counts(&queue).await, [0; 4]);
    let mut expected = vec![add(true).await];
    assert_eq!(counts(&queue).await, [1, 0, 0, 0]);
    assert!(queue.stats().await.unwrap().oldest_age().is_some());
    assert_eq!(store.queue_names().await.unwrap(), ["it's"]);

    let runs = Log::new();
    let handler = logging!(runs, |text: String, context: InvocationContext| runs
        .push((context.request_id().to_owned(), text)));
    let worker = Invoker::builder("it's", handler).store(store).start().await.unwrap();
    runs.reaches(1).await;
    // An idle worker finds the next one by itself, and `drained` waits for the one after that.
    expected.push(add(true).await);
    runs.reaches(2).await;
    add(false).await;
    expected.push(add(true).await);
    worker.drained().await.unwrap();
    assert_eq!((runs.all(), counts(&queue).await), (expected, [0; 4]));
}

#[tokio::test]
async fn with_rusqlite() {
    let database = Database::sqlite();
    let run = async |insert: &Statement, commits| {
        let mut connection = rusqlite::Connection::open(&database.location).unwrap();
        let transaction = connection.transaction().unwrap();
        transaction.execute(insert.sql(), insert.parameters()).unwrap();
        if commits { transaction.commit() } else { transaction.rollback() }.unwrap();
    };
    only_a_commit_adds_the_event(&database, run).await;
}

async fn a_long_inbox_keeps_its_order_through_a_pause(database: Database) {
    let (store, runs) = (database.store().await, Log::new());
    let handler = logging!(runs, |number: u32, _: InvocationContext| runs.push(number));
    let worker = Invoker::builder("f", handler).store(store).concurrency(1).start().await.unwrap();
    worker.pause().await.unwrap();
    database
        .execute(
            "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 4999)
             INSERT INTO retry_inbox (function, request_id, payload) SELECT 'f', n, n FROM numbers",
        )
        .await;
    while database.number("SELECT count(*) FROM retry_inbox").await > 0 {
        assert_eq!(worker.stats().await.unwrap().waiting(), 5000);
    }
    worker.resume().await.unwrap();
    worker.drained().await.unwrap();
    assert!(runs.all().into_iter().eq(0..5000));
    assert_eq!(database.number("SELECT backlog FROM retry_backlogs").await, 0);
}

crate::place::on_every_database!(a_long_inbox_keeps_its_order_through_a_pause);

#[cfg(feature = "postgres")]
mod on_a_server {
    use super::*;
    use sqlx::{Connection, Executor, PgConnection};

    async fn execute(insert: &Statement, connection: &mut PgConnection) {
        let [function, request_id, payload] = insert.parameters();
        let query = sqlx::query(insert.sql()).bind(function).bind(request_id).bind(payload);
        query.execute(connection).await.unwrap();
    }

    #[tokio::test]
    async fn with_sqlx_and_another_search_path_in_latin1() {
        let database =
            Database::postgres_with("ENCODING LATIN1 LOCALE 'C' TEMPLATE template0").await;
        let run = async |insert: &Statement, commits| {
            let mut connection = database.connect().await;
            connection.execute("SET search_path = ''").await.unwrap();
            let mut transaction = connection.begin().await.unwrap();
            execute(insert, &mut transaction).await;
            if commits { transaction.commit().await } else { transaction.rollback().await }
                .unwrap();
        };
        only_a_commit_adds_the_event(&database, run).await;
    }

    #[tokio::test]
    async fn with_tokio_postgres() {
        let database = Database::postgres().await;
        let run = async |insert: &Statement, commits| {
            let connect = tokio_postgres::connect(&database.location, tokio_postgres::NoTls);
            let (mut client, connection) = connect.await.unwrap();
            tokio::spawn(connection);
            let transaction = client.transaction().await.unwrap();
            transaction.execute_raw(insert.sql(), insert.parameters()).await.unwrap();
            if commits { transaction.commit().await } else { transaction.rollback().await }
                .unwrap();
        };
        only_a_commit_adds_the_event(&database, run).await;
    }

    #[tokio::test]
    async fn a_transaction_that_stays_open_holds_no_worker_up() {
        let (database, runs) = (Database::postgres().await, Log::new());
        let handler = logging!(runs, |number: u32, _: InvocationContext| runs.push(number));
        let worker =
            Invoker::builder("f", handler).store(database.store().await).start().await.unwrap();
        let (mut slow, mut quick) = (database.connect().await, database.connect().await);
        slow.execute("BEGIN").await.unwrap();
        execute(&worker.statement(1).unwrap(), &mut slow).await;
        execute(&worker.statement(2).unwrap(), &mut quick).await;
        worker.invoke_all([2; 999]).await.unwrap();
        runs.reaches(1000).await;
        worker.drained().await.unwrap();
        slow.execute("COMMIT").await.unwrap();
        assert_eq!(runs.reaches(1001).await[999..], [2, 1]);
    }
}
