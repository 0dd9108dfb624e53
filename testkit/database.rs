//! Empty databases for tests and benchmarks.

use retry_host::{Error, Store};
use tempfile::TempDir;

/// A SQLite file or a PostgreSQL database of its own.
pub struct Database {
    /// A path or a URL.
    pub location: String,
    /// For the files that go with it.
    pub folder: TempDir,
}

#[expect(clippy::missing_panics_doc, reason = "a test cannot go on without its database")]
impl Database {
    /// A SQLite file that does not exist yet.
    #[must_use]
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self { location: folder.path().join("events.db").to_str().unwrap().to_owned(), folder }
    }

    /// A new database on the server at `DATABASE_URL`.
    #[cfg(feature = "postgres")]
    pub async fn postgres() -> Self {
        let server = std::env::var("DATABASE_URL").expect("run this through scripts/with-postgres");
        let name = format!("retry_{:x}", fastrand::u64(..));
        let mut database = Self { location: server.clone(), folder: TempDir::new().unwrap() };
        database.execute(&format!("CREATE DATABASE {name}")).await;
        database.location = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        database
    }

    /// Runs SQL behind the store's back.
    #[cfg_attr(not(feature = "postgres"), expect(clippy::unused_async))]
    pub async fn execute(&self, sql: &str) {
        #[cfg(feature = "postgres")]
        if self.location.starts_with("postgres://") {
            let mut connection =
                <sqlx::PgConnection as sqlx::Connection>::connect(&self.location).await.unwrap();
            sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
            return;
        }
        rusqlite::Connection::open(&self.location).unwrap().execute_batch(sql).unwrap();
    }

    /// A new connection, as another process would have.
    pub async fn store(&self) -> Store {
        open(&self.location).await.unwrap()
    }
}

/// The store at a path or a URL.
///
/// # Errors
///
/// It cannot be opened.
pub async fn open(location: &str) -> Result<Store, Error> {
    #[cfg(feature = "postgres")]
    if location.starts_with("postgres://") {
        return Store::postgres(location).await;
    }
    Store::sqlite(location).await
}
