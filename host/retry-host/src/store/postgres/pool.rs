//! Connections for transactions. sqlx's own pool waits without a limit when one is given back.

use super::link::{ANSWER_LIMIT, Link, within};
use super::open::code;
use crate::lock::locked;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, Error, Result};
use std::pin::Pin;
use std::sync::Mutex;
use std::time::Duration;
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

/// A queue's size changes faster than its statistics. So these settings, and the way that each
/// statement is written, leave the planner one choice. The timeouts free the locks of a process
/// that froze or gave up. `SET LOCAL` works through poolers.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off;
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;
    SET LOCAL plan_cache_mode = force_generic_plan;
    SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL statement_timeout = '19s'";
/// Those timeouts do not end a statement that waits for a frozen process to read its answer.
const SEND_LIMIT: &str = "; SET LOCAL tcp_user_timeout = '10s'";

/// How long a connection that has been idle has to show that it still works.
const REVIVAL_LIMIT: Duration = Duration::from_secs(2);
/// After this long without work a connection is closed.
const IDLE_LIMIT: Duration = Duration::from_secs(600);

const READ_ONLY: &str = "25006";

pub(super) type Work<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

pub(super) struct Pool {
    pub options: PgConnectOptions,
    answer_limit: Duration,
    permits: Semaphore,
    /// The most recently used comes last.
    idle: Mutex<Vec<(Link, Instant)>>,
    /// When a server last refused to write. A store's pools share this. After a failover the
    /// connections from before then may lead to the old server, which still answers.
    pub last_read_only: watch::Sender<Option<Instant>>,
}

impl Pool {
    pub(super) fn new(options: PgConnectOptions, size: usize, answer_limit: Duration) -> Self {
        let (permits, last_read_only) = (Semaphore::new(size), watch::Sender::new(None));
        Self { options, answer_limit, permits, idle: Mutex::default(), last_read_only }
    }

    /// Another pool for the same store.
    pub(super) fn sibling(&self, size: usize, answer_limit: Duration) -> Self {
        Self {
            last_read_only: self.last_read_only.clone(),
            ..Self::new(self.options.clone(), size, answer_limit)
        }
    }

    pub(super) fn put(&self, link: Link) {
        let mut idle = locked(&self.idle);
        idle.retain(|(_, since)| since.elapsed() < IDLE_LIMIT);
        idle.push((link, Instant::now()));
    }

    pub(super) async fn transaction<T>(
        &self,
        work: impl for<'a> FnOnce(&'a mut Link) -> Work<'a, T>,
    ) -> Result<T> {
        let permit = async { self.permits.acquire().await.map_err(|_| Error::PoolClosed) };
        let _permit = within(2 * ANSWER_LIMIT, permit).await?;
        let mut link = self.begin().await?;
        let result = work(&mut link).await;
        if result.as_ref().is_err_and(|error| code(error) == READ_ONLY) {
            self.last_read_only.send_replace(Some(Instant::now()));
            return result;
        }
        let last = std::mem::take(&mut link.before_commit);
        let ended = match &result {
            Ok(_) => link.script(AssertSqlSafe(last + "COMMIT")).await,
            Err(Error::Database(_)) => link.script("ROLLBACK").await,
            Err(_) => return result,
        };
        if ended.is_ok() {
            self.put(link);
        }
        result.and_then(|output| ended.map(|()| output))
    }

    /// Nothing has been written when `BEGIN` fails, so it is safe to go on with a new connection.
    async fn begin(&self) -> Result<Link> {
        let last_read_only = *self.last_read_only.borrow();
        let idle = {
            let mut idle = locked(&self.idle);
            idle.retain(|(link, _)| last_read_only.is_none_or(|time| link.opened > time));
            idle.pop()
        };
        if let Some((mut link, _)) = idle {
            if within(REVIVAL_LIMIT, self.begin_on(&mut link)).await.is_ok() {
                return Ok(link);
            }
            // The other connections have been idle for longer, so they are probably broken too.
            locked(&self.idle).clear();
        }
        let mut link = Link::connect(&self.options).await?;
        self.begin_on(&mut link).await?;
        Ok(link)
    }

    async fn begin_on(&self, link: &mut Link) -> Result<()> {
        link.limit = self.answer_limit;
        let send_limit = if link.has_send_limit { SEND_LIMIT } else { "" };
        link.script(AssertSqlSafe([BEGIN, send_limit].concat())).await
    }
}
