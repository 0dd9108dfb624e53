//! One connection, on which every wait has a limit.

use sqlx::postgres::{PgArguments, PgConnectOptions, PgRow};
use sqlx::{ConnectOptions, Error, Executor, FromRow, PgConnection, Postgres, Result, SqlSafeStr};
use std::io;
use std::time::Duration;
use tokio::time::Instant;

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// A connection to a server that vanished would otherwise hang for many minutes.
pub(super) const ANSWER_LIMIT: Duration = Duration::from_secs(20);

type Query<'a> = sqlx::query::Query<'a, Postgres, PgArguments>;

pub(super) struct Link {
    connection: PgConnection,
    /// Whether the server's process is this connection's own. Behind a pooler it is not, and a
    /// named statement could turn out to be another client's.
    pub is_direct: bool,
    /// The time limit on each answer from the server.
    pub limit: Duration,
    /// Whether the server can limit how long a client leaves an answer unread. Only Linux has that
    /// setting, and any other server logs each attempt to use it.
    pub has_send_limit: bool,
    pub opened: Instant,
    /// Statements that are sent together with the transaction's `COMMIT`.
    pub before_commit: String,
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        Err(Error::Io(io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {limit:?}"))))
    })
}

impl Link {
    pub(super) async fn connect(options: &PgConnectOptions) -> Result<Self> {
        // sqlx sets `DateStyle` as it connects, so on a direct connection its source is `client`. A
        // pooler does not start the server's process with that setting.
        const TRAITS: &str = "SELECT source = 'client', version() LIKE '%linux%' FROM pg_settings WHERE name = 'DateStyle'";
        let opened = Instant::now();
        let mut connection = within(CONNECT_LIMIT, options.connect()).await?;
        let traits = within(CONNECT_LIMIT, connection.fetch_one(TRAITS)).await?;
        let (is_direct, has_send_limit) = FromRow::from_row(&traits)?;
        let before_commit = String::new();
        Ok(Self {
            connection,
            is_direct,
            has_send_limit,
            limit: ANSWER_LIMIT,
            opened,
            before_commit,
        })
    }

    /// Runs statements that have no parameters.
    pub(super) async fn script(&mut self, sql: impl SqlSafeStr) -> Result<()> {
        within(self.limit, self.connection.execute(sqlx::raw_sql(sql))).await.map(drop)
    }

    /// Returns the number of rows changed. Like `rows`, it must be called inside a transaction.
    pub(super) async fn execute(&mut self, query: Query<'_>) -> Result<u64> {
        let work = query.persistent(self.is_direct).execute(&mut self.connection);
        Ok(within(self.limit, work).await?.rows_affected())
    }

    pub(super) async fn fetch(&mut self, query: Query<'_>) -> Result<Vec<PgRow>> {
        within(self.limit, query.persistent(self.is_direct).fetch_all(&mut self.connection)).await
    }

    pub(super) async fn read<T>(
        &mut self,
        query: Query<'_>,
        read: impl Fn(&PgRow) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.fetch(query).await?.iter().map(read).collect()
    }

    pub(super) async fn rows<T: for<'r> FromRow<'r, PgRow>>(
        &mut self,
        query: Query<'_>,
    ) -> Result<Vec<T>> {
        self.read(query, |row| T::from_row(row)).await
    }

    pub(super) async fn row<T: for<'r> FromRow<'r, PgRow>>(
        &mut self,
        query: Query<'_>,
    ) -> Result<T> {
        self.rows(query).await?.pop().ok_or(Error::RowNotFound)
    }

    pub(super) async fn column<T>(&mut self, query: Query<'_>) -> Result<Vec<T>>
    where
        (T,): for<'r> FromRow<'r, PgRow>,
    {
        Ok(self.rows(query).await?.into_iter().map(|(value,)| value).collect())
    }
}
