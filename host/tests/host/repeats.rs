//! `every_fault` on SQLite: two mistakes, each beside its mended twin. They are here because the tests of
//! the attributes need no C compiler.

use retry_runtime::fixed_delay_retry;
use rusqlite::Connection;
use testkit::found_and_mended;

fn database() -> Connection {
    let database = Connection::open_in_memory().unwrap();
    database.execute("CREATE TABLE payments (key TEXT UNIQUE, cents INTEGER)", []).unwrap();
    database
}

fn total(database: &Connection) -> u32 {
    database.query_row("SELECT sum(cents) FROM payments", [], |row| row.get(0)).unwrap()
}

const INSERT_ONCE: &str = "INSERT INTO payments VALUES (?, ?) ON CONFLICT DO NOTHING";

#[tokio::test]
async fn an_insert_without_a_key() {
    #[fixed_delay_retry(3, "1s")]
    fn pay(database: &Connection, cents: u32) -> rusqlite::Result<usize> {
        database.execute("INSERT INTO payments (cents) VALUES (?)", [cents])
    }
    #[fixed_delay_retry(3, "1s", context = ctx)]
    fn mended(database: &Connection, cents: u32) -> rusqlite::Result<usize> {
        database.execute(INSERT_ONCE, (ctx.idempotency_key(), cents))
    }
    found_and_mended!("was lost", pay, mended, |pay| {
        let database = database();
        pay(&database, 100).unwrap();
        pay(&database, 100).unwrap();
        assert_eq!(total(&database), 200);
    });
}

#[tokio::test]
async fn a_transaction_that_a_cut_leaves_open() {
    #[fixed_delay_retry(3, "1s", timeout = "1m", context = ctx)]
    async fn pay(database: &mut Connection, cents: u32) -> anyhow::Result<()> {
        database.execute_batch("BEGIN")?;
        database.execute(INSERT_ONCE, (ctx.idempotency_key(), cents))?;
        tokio::task::yield_now().await;
        Ok(database.execute_batch("COMMIT")?)
    }
    #[fixed_delay_retry(3, "1s", timeout = "1m", context = ctx)]
    async fn mended(database: &mut Connection, cents: u32) -> anyhow::Result<()> {
        let transaction = database.transaction()?;
        transaction.execute(INSERT_ONCE, (ctx.idempotency_key(), cents))?;
        tokio::task::yield_now().await;
        Ok(transaction.commit()?)
    }
    found_and_mended!("a transaction within a transaction", pay, mended, |pay| {
        let mut database = database();
        pay(&mut database, 100).await.unwrap();
        assert_eq!(total(&database), 100);
    });
}
