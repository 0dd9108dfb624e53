//! The recipe, on PostgreSQL.

use crate::postgres::{address, database, through};
use crate::proxy::{self, Harm};
use crate::recipe::{commit, transfer};
use futures_util::{StreamExt, stream};
use retry_runtime::testing::every_fault;
use retry_runtime::{ErrorClass, RetryPolicy, classify, fixed_delay_retry, retrying};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Executor, PgPool, query_scalar};
use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::Notify;

/// Each amount that is paid in is written to `credits`, in the same transaction.
const BANK: &str = "
    CREATE TABLE accounts (id int PRIMARY KEY, cents bigint NOT NULL CHECK (cents >= 0));
    INSERT INTO accounts SELECT id, 1000000 FROM generate_series(0, 7) AS id;
    CREATE TABLE credits (cents bigint);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN INSERT INTO credits VALUES (NEW.cents - OLD.cents); RETURN NULL; END $$;
    CREATE TRIGGER note AFTER UPDATE ON accounts FOR EACH ROW WHEN (NEW.cents > OLD.cents) EXECUTE FUNCTION note()";

async fn pool(
    bank: &PgConnectOptions,
    choose: impl FnMut(bool) -> Harm + Send + 'static,
) -> PgPool {
    let options = through(bank, &proxy::start(address(bank), choose).await);
    let options = options.options([("deadlock_timeout", "10ms"), ("synchronous_commit", "off")]);
    PgPoolOptions::new().max_connections(8).connect_lazy_with(options)
}

async fn credits(bank: &PgConnectOptions) -> Vec<i64> {
    let all = query_scalar("SELECT cents FROM credits ORDER BY cents");
    all.fetch_all(&mut bank.connect().await.unwrap()).await.unwrap()
}

/// The same as the recipe, without its care at the commit.
#[fixed_delay_retry(99, "10ms", classify = classify::sqlx)]
async fn careless(pool: &PgPool, from: i32, to: i32, cents: i64) -> sqlx::Result<()> {
    let mut transaction = pool.begin().await?;
    for (account, change) in [(from, -cents), (to, cents)] {
        let update = sqlx::query("UPDATE accounts SET cents = cents + $1 WHERE id = $2");
        update.bind(change).bind(account).execute(&mut *transaction).await?;
    }
    transaction.commit().await
}

/// Runs transfers of 1 to `count` cents, 16 at a time between 8 accounts. One request in 50 is harmed, and one
/// commit in 10. Gives the amounts that have failed, those that were paid in, and the number of commits harmed.
async fn contend(
    count: i64,
    transfer: impl AsyncFn(&PgPool, i32, i32, i64) -> sqlx::Result<()>,
) -> (BTreeSet<i64>, Vec<i64>, u32) {
    let (bank, mut dice) = (database(BANK).await, fastrand::Rng::with_seed(7));
    let (mut harms, cut_commits) = (dice.fork(), Arc::new(AtomicU32::new(0)));
    let counted = Arc::clone(&cut_commits);
    let choose = move |is_commit| {
        let harm = [Harm::LoseRequest, Harm::LoseReply]
            .get(harms.usize(..if is_commit { 20 } else { 100 }));
        counted.fetch_add(u32::from(is_commit && harm.is_some()), Relaxed);
        harm.copied().unwrap_or(Harm::None)
    };
    let pool = pool(&bank, choose).await;
    let transfers = (1..=count).map(|cents| (cents, dice.i32(0..8), dice.i32(1..8)));
    let ends = stream::iter(transfers).map(async |(cents, from, step)| {
        (cents, transfer(&pool, from, (from + step) % 8, cents).await)
    });
    let ends: Vec<_> = ends.buffer_unordered(16).collect().await;
    let failed = ends.into_iter().filter_map(|(cents, end)| {
        assert_eq!(classify::sqlx(&end.err()?), ErrorClass::Transient);
        Some(cents)
    });
    let total = query_scalar::<_, i64>("SELECT sum(cents)::bigint FROM accounts");
    assert_eq!(total.fetch_one(&mut bank.connect().await.unwrap()).await.unwrap(), 8_000_000);
    (failed.collect(), credits(&bank).await, cut_commits.load(Relaxed))
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn of_a_thousand_contended_transfers_over_broken_connections_none_is_applied_twice() {
    let (failed, credits, cut_commits) = contend(1000, transfer).await;
    let applied = BTreeSet::from_iter(credits.clone());
    let in_doubt = failed.intersection(&applied).count();
    println!(
        "{} applied, {} failed, of which {in_doubt} were applied; {cut_commits} commits cut",
        applied.len(),
        failed.len()
    );
    assert_eq!(applied.len(), credits.len());
    assert!((1..=1000).all(|cents| applied.contains(&cents) || failed.contains(&cents)));
    // Each commit that was cut ends its call, and next to nothing else does.
    assert!(
        (0..10).contains(&(failed.len() - usize::try_from(cut_commits).unwrap())) && in_doubt > 0
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn without_the_recipes_commit_some_are() {
    let (_, credits, _) = contend(300, careless).await;
    assert!(credits.windows(2).any(|pair| pair[0] == pair[1]));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_that_the_server_has_rolled_back_is_retried_and_a_violated_constraint_is_not() {
    let bank = database(BANK).await;
    let twice = "CREATE SEQUENCE commits;
        CREATE FUNCTION conflict() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN IF nextval('commits') <= 2 THEN RAISE serialization_failure; END IF; RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER conflict AFTER INSERT ON credits INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION conflict()";
    let (pool, waits) = (pool(&bank, |_| Harm::None).await, retry_runtime::testing::skip_waits());
    pool.execute(twice).await.unwrap();
    transfer(&pool, 0, 1, 5).await.unwrap();
    transfer(&pool, 0, 1, 2_000_000).await.unwrap_err();
    assert_eq!((credits(&bank).await, waits.taken().len()), (vec![5], 2));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_timeout_that_cuts_the_commit_ends_its_call_and_those_around_it() {
    const POLICY: RetryPolicy = RetryPolicy::fixed_delay(3, Duration::ZERO);
    #[fixed_delay_retry(3, "0", timeout = "1h", on_timeout = || sqlx::Error::PoolTimedOut, context = ctx)]
    async fn timed(pool: &PgPool) -> sqlx::Result<()> {
        let mut transaction = pool.begin().await?;
        transaction.execute("UPDATE accounts SET cents = cents + 5 WHERE id = 0").await?;
        commit(transaction, ctx).await
    }
    for is_outer in [false, true] {
        let (bank, commits) = (database(BANK).await, Arc::new(Notify::new()));
        let (told, mut is_first) = (Arc::clone(&commits), true);
        let silence_once = move |is_commit: bool| {
            if !is_commit || !std::mem::take(&mut is_first) {
                return Harm::None;
            }
            told.notify_one();
            Harm::Silence
        };
        let pool = pool(&bank, silence_once).await;
        let call = async {
            if !is_outer {
                return timed(&pool).await.is_ok();
            }
            retrying!(POLICY, timeout = "1h", async {
                transfer(&pool, 0, 1, 5).await.map_err(io::Error::other)
            })
            .await
            .is_ok()
        };
        let an_hour_passes = async {
            commits.notified().await;
            while credits(&bank).await.is_empty() {}
            tokio::time::pause();
            tokio::time::advance(Duration::from_secs(3601)).await;
            tokio::time::resume();
        };
        assert!(!tokio::join!(call, an_hour_passes).0);
        assert_eq!(credits(&bank).await, [5]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn every_fault_finds_no_transfer_that_is_repeated() {
    every_fault(async || {
        let bank = database(BANK).await;
        let pool = pool(&bank, |_| Harm::None).await;
        retrying!(RetryPolicy::lambda(), async { transfer(&pool, 0, 1, 5).await }).await.unwrap();
        assert_eq!(credits(&bank).await, [5]);
    })
    .await;
}
