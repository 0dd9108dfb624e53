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
        Self::postgres_with("").await
    }

    /// The same, with options for `CREATE DATABASE`.
    #[cfg(feature = "postgres")]
    pub async fn postgres_with(options: &str) -> Self {
        let (server, name) = (setting("DATABASE_URL"), format!("retry_{:x}", fastrand::u64(..)));
        let mut database = Self { location: server.clone(), folder: TempDir::new().unwrap() };
        database.execute(&format!("CREATE DATABASE {name} {options}")).await;
        database.location = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        database
    }

    /// The same database through PgBouncer, in transaction mode.
    #[must_use]
    pub fn through_pooler(self) -> Self {
        Self { location: self.location_at(&setting("POOLER_ADDRESS")), ..self }
    }

    /// The host and port in the URL.
    #[must_use]
    pub fn address(&self) -> &str {
        self.location.split(['@', '/']).nth(3).unwrap()
    }

    /// The URL with another host and port.
    #[must_use]
    pub fn location_at(&self, address: &str) -> String {
        self.location.replace(self.address(), address)
    }

    /// Otherwise it is SQLite.
    #[must_use]
    pub fn is_postgres(&self) -> bool {
        self.location.starts_with("postgres://")
    }

    /// A connection beside the store's.
    #[cfg(feature = "postgres")]
    pub async fn connect(&self) -> sqlx::PgConnection {
        let options: sqlx::postgres::PgConnectOptions = self.location.parse().unwrap();
        sqlx::ConnectOptions::connect(&options.extra_float_digits(None)).await.unwrap()
    }

    /// Runs SQL behind the store's back.
    #[cfg_attr(not(feature = "postgres"), expect(clippy::unused_async))]
    pub async fn execute(&self, sql: &str) {
        #[cfg(feature = "postgres")]
        if self.is_postgres() {
            let mut connection = self.connect().await;
            sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
            return;
        }
        rusqlite::Connection::open(&self.location).unwrap().execute_batch(sql).unwrap();
    }

    /// The answer to a query for one `bigint`.
    #[cfg_attr(not(feature = "postgres"), expect(clippy::unused_async))]
    pub async fn number(&self, sql: &str) -> i64 {
        #[cfg(feature = "postgres")]
        if self.is_postgres() {
            let mut connection = self.connect().await;
            let row = sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).fetch_one(&mut connection).await;
            return sqlx::Row::get(&row.unwrap(), 0);
        }
        let connection = rusqlite::Connection::open(&self.location).unwrap();
        connection.query_row(sql, [], |row| row.get(0)).unwrap()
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

/// One of the variables that `scripts/with-postgres` sets.
///
/// # Panics
///
/// If it is not set.
#[must_use]
pub fn setting(name: &str) -> String {
    std::env::var(name).expect("run this through scripts/with-postgres")
}
