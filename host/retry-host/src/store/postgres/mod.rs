//! The store in PostgreSQL. All its I/O runs on the store's own thread, so that a handler which
//! blocks cannot leave a transaction open.

mod arrivals;
mod claim;
mod clock;
mod events;
mod heads;
mod link;
mod lists;
mod open;
mod overview;
mod pauses;
mod pool;
mod processes;
mod queue;
mod relay;
mod removals;
mod settle;
mod signals;
mod timers;

use super::backend::{Answer, Backend, TimerLock};
use super::database::{Database, Opening, Pulse, failed, unsigned};
use super::events::{Census, EventChange, EventRow, Search, WorkerRow};
use super::exchange::{Exchange, Lane, Lease, Reply};
use super::list::{List, ListChange, Listed, Page, Tally};
use crate::Error;
use crate::error::Trouble;
use crate::lock::locked;
use heads::Heads;
use link::{ANSWER_LIMIT, Link};
use pool::{Pool, Work};
use relay::Relay;
use removals::Removals;
use signals::Signals;
use sqlx::postgres::PgConnectOptions;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::runtime::Handle;

const CONNECTIONS: usize = 8;
/// Short enough for a new connection to be made before another process declares this one dead.
const HEARTBEAT_LIMIT: Duration = Duration::from_secs(2);

pub(super) struct Postgres {
    name: String,
    runtime: Handle,
    pool: Arc<Pool>,
    heartbeats: Arc<Pool>,
    is_direct: bool,
    inbox_insert: [&'static str; 2],
    signals: Arc<Signals>,
    heads: Mutex<HashMap<Arc<str>, Heads>>,
}

impl Postgres {
    pub(super) async fn open(url: &str, opening: Opening, runtime: Handle) -> Result<Self, Error> {
        let options = open::options(url)?;
        let database = options.get_database().unwrap_or(options.get_username());
        let (host, port) = (options.get_host(), options.get_port());
        let name = format!("the PostgreSQL database {database} at {host}:{port}");
        let opened = runtime.spawn(Self::prepare(name.clone(), options, opening)).await;
        opened.map_err(|error| failed(&name, Trouble::Outage, error))?
    }

    async fn prepare(
        name: String,
        mut options: PgConnectOptions,
        opening: Opening,
    ) -> Result<Self, Error> {
        let cannot_open = |error| {
            let trouble = if open::is_setup(&error) { Trouble::Setup } else { Trouble::Outage };
            failed(&name, trouble, error)
        };
        let mut link = open::connect(&mut options).await.map_err(cannot_open)?;
        let tables = match open::tables(&mut link).await.map_err(cannot_open)? {
            tables if opening == Opening::AsItIs || !tables.schema.is_outdated() => tables,
            _ => open::migrate(&options).await.map_err(|error| {
                if !open::is_setup(&error) {
                    return cannot_open(error);
                }
                let message = format!(
                    "this user cannot create or migrate the tables in {name}: {error}; open the store once as a user who owns them and has CREATE on their schema"
                );
                Error::storage(Trouble::Setup, message, error.into())
            })?,
        };
        tables.schema.check(&name)?;
        let inbox_insert = arrivals::inbox_insert(&tables.namespace);

        let pool = Arc::new(Pool::new(options, CONNECTIONS, ANSWER_LIMIT));
        let (heartbeats, is_direct) = (Arc::new(pool.sibling(1, HEARTBEAT_LIMIT)), link.is_direct);
        pool.put(link);
        let (runtime, signals) = (Handle::current(), Arc::new(Signals::new()));
        runtime.spawn(Arc::clone(&signals).send(Arc::clone(&pool)));
        Ok(Self {
            name,
            runtime,
            pool,
            heartbeats,
            is_direct,
            inbox_insert,
            signals,
            heads: Mutex::default(),
        })
    }

    async fn make(
        &self,
        exchange: Arc<Exchange>,
        mut heads: Heads,
        may_search: bool,
    ) -> Result<(Reply, Heads), Error> {
        let (relay, remainder) = Relay::for_exchange(&exchange).unzip();
        let (function, order) = (Arc::clone(&exchange.function), exchange.order.clone());
        let first = self.run(move |db| {
            Box::pin(async move {
                Ok((queue::exchange(db, &exchange, &mut heads, may_search, relay).await?, heads))
            })
        });
        // It takes a connection only when it has work, so that it never holds one that the first needs.
        let second = async {
            let (order, remainder) = (order?, remainder?.await.ok()?);
            let claimed = self.run(move |db| {
                Box::pin(async move { remainder.claim(db, &function, &order).await })
            });
            Some(claimed.await)
        };
        let (first, second) = tokio::join!(first, second);
        let (mut reply, mut heads) = first?;
        if let Some((claims, after)) = second.transpose()? {
            reply.grants[0].claims.extend(claims);
            heads.lanes[Lane::Event as usize] = after.lanes[Lane::Event as usize];
        }
        Ok((reply, heads))
    }

    async fn make_in_two(
        &self,
        removals: Removals,
        rest: Exchange,
        heads: Heads,
    ) -> Result<(Reply, Heads), Error> {
        let mut behind = heads;
        let remove = self.run(move |db| {
            Box::pin(async move { Ok((removals.apply(db, &mut behind).await?, behind)) })
        });
        let (made, removed) = tokio::join!(self.make(rest.into(), heads, false), remove);
        let ((mut reply, mut heads), ((removed, too_late), behind)) = (made?, removed?);
        heads.include(behind);
        reply.too_late.extend(too_late);
        reply.backlog = reply.backlog.saturating_sub(unsigned(removed));
        for grant in &mut reply.grants {
            // The claim did not see the rows behind the heads, so the worker should ask again at
            // once.
            grant.next_due = Some(Duration::ZERO);
        }
        Ok((reply, heads))
    }

    fn run<T: Send + 'static>(
        &self,
        work: impl for<'a> FnOnce(&'a mut Link) -> Work<'a, T> + Send + 'static,
    ) -> Answer<'_, T> {
        self.run_on(&self.pool, work)
    }

    fn run_on<T: Send + 'static>(
        &self,
        pool: &Arc<Pool>,
        work: impl for<'a> FnOnce(&'a mut Link) -> Work<'a, T> + Send + 'static,
    ) -> Answer<'_, T> {
        let pool = Arc::clone(pool);
        Box::pin(async move {
            let result = self.runtime.spawn(async move { pool.transaction(work).await }).await;
            let result = result.map_err(|error| failed(&self.name, Trouble::Outage, error))?;
            result.map_err(|error| failed(&self.name, trouble(&error), error))
        })
    }
}

/// Tells a refusal from an outage by the class of the SQLSTATE. Errors about data, constraints,
/// triggers, names, privileges and sizes are refusals.
fn trouble(error: &sqlx::Error) -> Trouble {
    match open::code(error).get(..2) {
        Some("09" | "22" | "23" | "27" | "38" | "39" | "42" | "44" | "54" | "P0") => {
            Trouble::Refusal
        }
        _ => Trouble::Outage,
    }
}

/// Methods that each run one function in a transaction.
macro_rules! transactions {
    ($db:ident; $($name:ident($($input:ident: $kind:ty),*) -> $output:ty = $work:expr;)*) => {$(
        fn $name(&self, $($input: $kind),*) -> Answer<'_, $output> {
            self.run(move |$db| Box::pin(async move { $work.await }))
        }
    )*};
}

impl Backend for Postgres {
    fn name(&self) -> &str {
        &self.name
    }

    fn exchange(&self, exchange: Arc<Exchange>) -> Answer<'_, Reply> {
        Box::pin(async move {
            let (function, claims) = (Arc::clone(&exchange.function), exchange.order.is_some());
            let heads = locked(&self.heads).get(&function).copied().unwrap_or_default();
            let (reply, heads) = match Removals::split(&exchange) {
                Some((removals, rest)) => self.make_in_two(removals, rest, heads).await?,
                None => self.make(exchange, heads, true).await?,
            };
            if claims {
                locked(&self.heads).insert(function, heads);
            }
            Ok(reply)
        })
    }

    fn announce(&self, function: &Arc<str>) {
        self.signals.announce(function);
    }

    fn inbox_insert(&self) -> Option<[&'static str; 2]> {
        Some(self.inbox_insert)
    }

    transactions! { db;
        count(function: Arc<str>, most: [u64; 3]) -> [u64; 3] = queue::count(db, &function, most);
        readers(function: Arc<str>) -> Vec<i64> = processes::readers(db, &function);
        leave(process: i64, worker: i64) -> () = processes::leave(db, process, worker);
        functions() -> Vec<String> = overview::functions(db);
        tally(function: Arc<str>) -> Tally = overview::tally(db, &function);
        set_paused(function: Arc<str>, is_paused: bool) -> () = pauses::set(db, &function, is_paused);
        last_id(_function: Arc<str>, list: List) -> i64 = lists::last_id(db, list);
        page(function: Arc<str>, page: Page) -> Vec<Listed> = lists::page(db, &function, page);
        clear(function: Arc<str>, change: ListChange) -> u64 = lists::clear(db, &function, &change);
        keys_in_use(function: Arc<str>, keys: Vec<Vec<u8>>) -> Vec<Vec<u8>> = events::keys_in_use(db, &function, &keys);
        events(function: Arc<str>, search: Search) -> Vec<EventRow> = events::search(db, &function, &search);
        change_event(function: Arc<str>, change: EventChange) -> bool = events::change(db, &function, &change);
        census(function: Arc<str>, limit: u64) -> Census = events::census(db, &function, limit);
        is_paused(function: Arc<str>) -> bool = events::is_paused(db, &function);
        workers(function: Arc<str>) -> Vec<WorkerRow> = events::workers(db, &function);
        timers() -> Vec<(String, String)> = events::timers(db);
        find_letter(function: Arc<str>, id: String) -> Option<i64> = lists::find_letter(db, &function, &id);
        key_holder(function: Arc<str>, letter: i64) -> Option<String> = lists::key_holder(db, &function, letter);
        keep_timer_record(timer: Arc<str>, record: String) -> u64 = timers::keep_record(db, &timer, &record);
        take_timer_record(timer: Arc<str>) -> Option<(i64, String)> = timers::take_record(db, &timer);
        settle_timer_record(_timer: Arc<str>, id: i64, is_done: bool) -> () = timers::settle_record(db, id, is_done);
    }

    fn timer_status(&self, timer: &str) -> Answer<'_, Option<String>> {
        let timer = timer.to_owned();
        self.run(|db| Box::pin(async move { timers::status(db, &timer).await }))
    }

    fn set_timer_status(&self, timer: &str, status: String) -> Answer<'_, ()> {
        let timer = timer.to_owned();
        self.run(|db| Box::pin(async move { timers::set_status(db, &timer, &status).await }))
    }

    fn lock_timer(&self, timer: Arc<str>, worker: i64) -> Answer<'_, TimerLock> {
        self.run(move |db| Box::pin(async move { timers::lock(db, &timer, worker).await }))
    }

    fn unlock_timer(&self, timer: Arc<str>, worker: i64, status: Option<String>) -> Answer<'_, ()> {
        self.run(move |db| {
            Box::pin(async move { timers::unlock(db, &timer, worker, status.as_deref()).await })
        })
    }
}

impl Database for Postgres {
    fn beat(&self, process: i64) -> Answer<'_, Vec<Pulse>> {
        self.run_on(&self.heartbeats, move |db| Box::pin(processes::beat(db, process)))
    }

    fn reap(&self, dead: Pulse) -> Answer<'_, u64> {
        Box::pin(async move {
            // A server may forbid this, and the claims must come back all the same.
            let _ = self.run(|db| Box::pin(processes::cut_off_frozen(db))).await;
            self.run(move |db| Box::pin(processes::reap(db, dead))).await
        })
    }

    transactions! { db;
        claims_of(process: i64) -> Vec<(String, Lease)> = processes::claims_of(db, process);
        poll(lanes: Vec<(i64, Lane)>) -> Vec<i64> = processes::poll(db, lanes);
        renew(process: i64) -> () = processes::renew(db, process);
        catch_up(functions: Vec<Arc<str>>) -> u64 = clock::catch_up(db, &functions);
    }

    /// A listener gets no notifications through a pooler, so there only the poll wakes the workers.
    fn listen(&self, wake: Arc<dyn Fn(&str) + Send + Sync>) {
        if self.is_direct {
            self.runtime.spawn(Arc::clone(&self.signals).listen(Arc::clone(&self.pool), wake));
        }
    }
}
