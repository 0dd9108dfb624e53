//! The obvious queue: each of the tasks does one durable insert, claim and delete for each event.

use crate::{EVENT, rate};
use hostkit::database::Database;
use std::sync::{Arc, Mutex};

const INSERT: &str = "INSERT INTO jobs (payload) VALUES ($1)";
const DELETE: &str = "DELETE FROM jobs WHERE id = $1";

/// The tasks share one connection: SQLite has one writer, and more would only wait on its lock.
pub async fn sqlite() -> f64 {
    const CLAIM: &str = "UPDATE jobs SET held = 1 WHERE id = (SELECT min(id) FROM jobs WHERE NOT held) RETURNING id, payload";
    let database = Database::sqlite();
    let connection = rusqlite::Connection::open(&database.location).unwrap();
    let setup = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
                 CREATE TABLE jobs (id INTEGER PRIMARY KEY, payload TEXT, held INTEGER DEFAULT 0)";
    connection.execute_batch(setup).unwrap();
    let connection = Arc::new(Mutex::new(connection));
    let producer = |each| {
        let connection = Arc::clone(&connection);
        let work = move || {
            for _ in 0..each {
                let db = connection.lock().unwrap();
                db.prepare_cached(INSERT).unwrap().execute([EVENT]).unwrap();
                let id: i64 =
                    db.prepare_cached(CLAIM).unwrap().query_row([], |row| row.get(0)).unwrap();
                db.prepare_cached(DELETE).unwrap().execute([id]).unwrap();
            }
        };
        async { tokio::task::spawn_blocking(work).await.unwrap() }
    };
    rate(40, producer, async {}).await
}

/// Each task has its own connection, so the server groups their commits.
#[cfg(feature = "postgres")]
pub async fn postgres() -> f64 {
    const CLAIM: &str = "UPDATE jobs SET held = true
        WHERE id = (SELECT id FROM jobs WHERE NOT held ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id";
    let database = Database::postgres().await;
    database.execute("CREATE TABLE jobs (id bigserial PRIMARY KEY, payload text, held boolean DEFAULT false)").await;
    let connect = |_| async {
        <sqlx::PgConnection as sqlx::Connection>::connect(&database.location).await.unwrap()
    };
    let connections =
        Mutex::new(futures_util::future::join_all((0..crate::PRODUCERS).map(connect)).await);
    let producer = |each| {
        let mut db = connections.lock().unwrap().pop().unwrap();
        async move {
            for _ in 0..each {
                sqlx::query(INSERT).bind(EVENT).execute(&mut db).await.unwrap();
                let id: Option<i64> =
                    sqlx::query_scalar(CLAIM).fetch_optional(&mut db).await.unwrap();
                sqlx::query(DELETE).bind(id).execute(&mut db).await.unwrap();
            }
        }
    };
    rate(100, producer, async {}).await
}
