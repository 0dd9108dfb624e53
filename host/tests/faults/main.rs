//! Real processes are killed. Every accepted event must still end in exactly one way, and none may
//! be charged for another's fault.

#[cfg(feature = "kafka")]
mod kafka;
mod reports;
mod triggers;
mod workers;

use hostkit::database::Database;
use std::time::Duration;
use tokio::process::Child;
use tokio::time::sleep;
use workers::{CURRENT, DEADLINE, accepted, audit, dead_letters, kill, progress, run, start};

async fn finish(program: &str, database: &Database, workers: Vec<Child>) {
    for mut worker in workers {
        kill(&mut worker).await;
    }
    assert!(run(program, database, "finish").await.success());
}

async fn three_workers_under_sigkill(database: Database) {
    let mut rng = fastrand::Rng::with_seed(6);
    let mut workers: Vec<Child> = (0..3).map(|_| start(CURRENT, &database, "produce")).collect();
    for _ in 0..25 {
        progress(&database, rng.usize(1..40)).await;
        sleep(Duration::from_micros(rng.u64(..5000))).await;
        let victim = &mut workers[rng.usize(..3)];
        kill(victim).await;
        *victim = start(CURRENT, &database, "produce");
    }
    finish(CURRENT, &database, workers).await;
    // A kill is charged to a claim only if its process had no other.
    let (charged, wronged) = audit(&database).await;
    assert!(charged.len() <= 28 && wronged.is_empty(), "{charged:?} {wronged:?}");
}

async fn an_event_that_kills_its_process_takes_no_other_with_it(database: Database) {
    assert!(run(CURRENT, &database, "poison").await.success());
    let mut crashes = 0;
    while run(CURRENT, &database, "finish").await.code() == Some(9) {
        crashes += 1;
        // Two among all, one among half, one among an eighth, and its three attempts alone.
        assert!(crashes <= 7, "the event loops");
    }
    assert_eq!(audit(&database).await, (vec![], vec![u32::MAX]));
    assert!(
        dead_letters(&database)
            .await
            .pop()
            .unwrap()
            .error_message()
            .contains("the worker was lost")
    );
}

async fn a_dead_workers_events_come_back_long_before_their_timeout(database: Database) {
    let worker = start(CURRENT, &database, "hang");
    accepted(&database, 16).await;
    finish(CURRENT, &database, vec![worker]).await;
    assert_eq!(audit(&database).await, (vec![], vec![]));
}

async fn on(database: impl AsyncFn() -> Database) {
    tokio::join!(
        three_workers_under_sigkill(database().await),
        an_event_that_kills_its_process_takes_no_other_with_it(database().await),
        a_dead_workers_events_come_back_long_before_their_timeout(database().await),
    );
}

#[tokio::test]
async fn sqlite() {
    Box::pin(on(async || Database::sqlite())).await;
}

/// The file is large, so that the kills land at different points of building an index.
#[tokio::test]
async fn a_kill_during_a_migration_loses_nothing() {
    let database = Database::sqlite();
    std::fs::write(&database.location, include_bytes!("../data/store-v1.sqlite")).unwrap();
    let fill = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT 200000)
        INSERT INTO retry_queue (function, due_at, token, enqueued_at, request_id, payload) SELECT 'other', n, -n, n, n, n FROM numbers";
    database.execute(fill).await;
    let tables = "SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name LIKE 'retry%'";
    let mut delay = Duration::from_millis(5);
    while database.number(tables).await == 5 {
        let mut workers = [(); 3].map(|()| start(CURRENT, &database, "hang"));
        sleep(delay).await;
        for worker in &mut workers {
            kill(worker).await;
        }
        delay = delay * 3 / 2;
        assert!(delay < DEADLINE, "the migration never ends");
    }
    assert_eq!(database.number("SELECT count(*) FROM retry_migrations").await, 3);
    assert_eq!(
        database.number("SELECT count(*) FROM retry_queue WHERE function <> 'faults'").await,
        200_004
    );
}

/// One test, so that the restart disturbs no other.
#[cfg(feature = "postgres")]
#[tokio::test]
async fn postgres() {
    tokio::join!(Box::pin(on(Database::postgres)), triggers::a_singleton_on_postgres());

    let database = Database::postgres().await;
    let workers: Vec<Child> = (0..3).map(|_| start(CURRENT, &database, "produce")).collect();
    let restart = hostkit::database::setting("RESTART_DATABASE");
    for _ in 0..2 {
        progress(&database, 300).await;
        let restarted = tokio::process::Command::new("sh").args(["-c", &restart]).status();
        let ended = tokio::time::timeout(DEADLINE, restarted).await;
        assert!(ended.expect("the restart hangs").unwrap().success());
    }
    progress(&database, 100).await;
    finish(CURRENT, &database, workers).await;
    // Each of the three was killed once, at the end, and may have had only one claim then.
    let (charged, wronged) = audit(&database).await;
    assert!(charged.len() <= 3 && wronged.is_empty(), "{charged:?} {wronged:?}");
}

async fn a_deploy_rolls_forward_and_back(previous: &str, database: Database) {
    let mut workers: Vec<Child> = (0..2).map(|_| start(previous, &database, "produce")).collect();
    for program in [CURRENT, CURRENT, previous, previous] {
        progress(&database, 300).await;
        workers.push(start(program, &database, "produce"));
        progress(&database, 300).await;
        kill(&mut workers.remove(0)).await;
    }
    assert_eq!(database.number("SELECT count(*) FROM retry_migrations").await, 3);
    finish(previous, &database, workers).await;
    // Each of the six was killed once, and may have had only one claim then.
    let (charged, wronged) = audit(&database).await;
    assert!(charged.len() <= 6 && wronged.is_empty(), "{charged:?} {wronged:?}");
    let letters = dead_letters(&database).await;
    let by_this_release =
        letters.iter().filter(|letter| letter.error_message() == "scripted").count();
    assert!((1..letters.len()).contains(&by_this_release), "one release did all the work");
}

#[tokio::test]
#[ignore = "needs PREVIOUS_WORKER, from scripts/build-previous-worker"]
async fn workers_of_the_previous_release_share_the_database() {
    let previous = std::env::var("PREVIOUS_WORKER").expect("see scripts/build-previous-worker");
    a_deploy_rolls_forward_and_back(&previous, Database::sqlite()).await;
    #[cfg(feature = "postgres")]
    a_deploy_rolls_forward_and_back(&previous, Database::postgres().await).await;
}
