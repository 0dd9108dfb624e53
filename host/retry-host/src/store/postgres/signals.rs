//! Wakes other processes' workers through `NOTIFY`. A signal may be lost: the poll makes up for it.

use super::link::{ANSWER_LIMIT, within};
use super::pool::Pool;
use crate::lock::locked;
use crate::store::database::Background;
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{Executor, Result, query};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

const CHANNEL: &str = "retry_queue";
/// The least time between two sends. All transactions with a `NOTIFY` take the same lock to commit,
/// so signals are sent seldom, and in a transaction of their own.
const SPACING: Duration = Duration::from_millis(5);
/// A listener that has heard nothing for this long checks its connection.
const CHECK_AFTER: Duration = Duration::from_secs(15);

pub(super) struct Signals {
    /// A random id at the start of each signal that this store sends, so that it can ignore its
    /// own.
    sender: String,
    functions: Mutex<BTreeSet<Arc<str>>>,
    pending: Notify,
}

impl Signals {
    pub(super) fn new() -> Self {
        let sender = uuid::Uuid::new_v4().to_string();
        Self { sender, functions: Mutex::default(), pending: Notify::new() }
    }

    pub(super) fn announce(&self, function: &Arc<str>) {
        locked(&self.functions).insert(Arc::clone(function));
        self.pending.notify_one();
    }

    pub(super) async fn send(self: Arc<Self>, pool: Arc<Pool>) {
        loop {
            self.pending.notified().await;
            let functions = std::mem::take(&mut *locked(&self.functions));
            let signals: Vec<String> =
                functions.iter().map(|function| format!("{} {function}", self.sender)).collect();
            let notify = query(
                "SELECT pg_notify($1, signal), set_config('synchronous_commit', 'off', true) FROM unnest($2::text[]) AS signal",
            );
            let notify = notify.bind(CHANNEL).bind(signals);
            let _ = pool.transaction(|db| Box::pin(db.execute(notify))).await;
            sleep(SPACING).await;
        }
    }

    /// When sqlx drops a listener, it waits for the server without a limit. So each listener gets a
    /// runtime of its own, which is dropped with it.
    pub(super) async fn listen(
        self: Arc<Self>,
        pool: Arc<Pool>,
        wake: Arc<dyn Fn(&str) + Send + Sync>,
    ) {
        loop {
            if let Ok(thread) = Background::start() {
                let mut failover = pool.last_read_only.subscribe();
                let listener = Arc::clone(&self).hear(pool.options.clone(), Arc::clone(&wake));
                tokio::select! {
                    _ = thread.runtime.spawn(listener) => {}
                    _ = failover.changed() => {}
                }
            }
            sleep(Duration::from_secs(1)).await;
        }
    }

    async fn hear(
        self: Arc<Self>,
        options: PgConnectOptions,
        wake: Arc<dyn Fn(&str) + Send + Sync>,
    ) -> Result<()> {
        let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with(options);
        let mut listener = within(ANSWER_LIMIT, PgListener::connect_with(&pool)).await?;
        listener.eager_reconnect(false);
        within(ANSWER_LIMIT, listener.listen(CHANNEL)).await?;
        loop {
            let Ok(heard) = timeout(CHECK_AFTER, listener.try_recv()).await else {
                within(ANSWER_LIMIT, listener.execute("SELECT")).await?;
                continue;
            };
            let Some(signal) = heard? else { return Ok(()) };
            match signal.payload().split_once(' ') {
                Some((sender, function)) if sender != self.sender => wake(function),
                _ => {}
            }
        }
    }
}
