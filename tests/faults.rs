//! Real processes are killed at random moments, and every accepted event must still end as a
//! success or a dead letter.

use retry_host::{BoxError, DeadLetter, InvocationContext, InvocationRecord, Invoker};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::time::Duration;
use testkit::database::Database;
use tokio::process::{Child, Command};
use tokio::time::sleep;

fn worker(database: &Database, role: &str) -> Child {
    let accepted = File::options()
        .create(true)
        .append(true)
        .open(database.folder.path().join("accepted"))
        .unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_fault_worker"));
    command.arg(&database.location).arg(database.folder.path()).arg(role);
    command.stdout(accepted).kill_on_drop(true).spawn().unwrap()
}

fn lines(database: &Database, file: &str) -> Vec<String> {
    fs::read_to_string(database.folder.path().join(file))
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect()
}

/// A kill may tear a line. Its record is then delivered again.
fn records(database: &Database, file: &str) -> HashMap<String, InvocationRecord> {
    let records = lines(database, file)
        .into_iter()
        .filter_map(|line| serde_json::from_str::<InvocationRecord>(&line).ok());
    records.map(|record| (record.request_id().to_owned(), record)).collect()
}

async fn dead_letters(database: &Database) -> Vec<DeadLetter> {
    let idle = async |_: u32, _: InvocationContext| Ok::<(), BoxError>(());
    let invoker =
        Invoker::builder("faults", idle).store(database.store().await).start().await.unwrap();
    invoker.dead_letters(None, usize::MAX).await.unwrap()
}

/// Waits until the workers have accepted `more` further events, however slow the machine is.
async fn progress(database: &Database, more: usize) {
    let goal = lines(database, "accepted").len() + more;
    while lines(database, "accepted").len() < goal {
        sleep(Duration::from_millis(5)).await;
    }
}

async fn finish_and_audit(database: &Database, workers: Vec<Child>) {
    for mut worker in workers {
        assert_eq!(worker.try_wait().unwrap(), None, "a worker ended by itself");
        worker.kill().await.unwrap();
    }
    assert!(worker(database, "finish").wait().await.unwrap().success());

    let (successes, failures) = (records(database, "successes"), records(database, "failures"));
    let letters = dead_letters(database).await;
    let dead: HashSet<&str> = letters.iter().map(DeadLetter::request_id).collect();
    assert_eq!(dead.len(), letters.len(), "an event was dead-lettered twice");
    assert_eq!(dead, failures.keys().map(String::as_str).collect());
    let accepted = lines(database, "accepted");
    for line in &accepted {
        let (id, number) = line.split_once(' ').unwrap();
        match (successes.get(id), failures.get(id)) {
            (Some(success), None) => assert_eq!(success.response_payload(), Some(number)),
            (None, Some(failure)) => {
                assert_eq!((failure.request_payload(), failure.invoke_count()), (number, 3));
            }
            ends => panic!("{line} ended as {ends:?}"),
        }
    }
    assert!(!dead.is_empty() && successes.len() > accepted.len() / 2);
}

async fn three_workers_under_sigkill(database: &Database) {
    let mut rng = fastrand::Rng::with_seed(6);
    let mut workers: Vec<Child> = (0..3).map(|_| worker(database, "produce")).collect();
    for _ in 0..25 {
        progress(database, rng.usize(1..40)).await;
        sleep(Duration::from_micros(rng.u64(..5000))).await;
        let victim = &mut workers[rng.usize(..3)];
        assert_eq!(victim.try_wait().unwrap(), None, "a worker ended by itself");
        victim.kill().await.unwrap();
        *victim = worker(database, "produce");
    }
    finish_and_audit(database, workers).await;
}

async fn an_event_that_kills_its_process(database: &Database) {
    let mut crashes = 0;
    while worker(database, if crashes == 0 { "poison" } else { "finish" })
        .wait()
        .await
        .unwrap()
        .code()
        == Some(9)
    {
        crashes += 1;
        assert!(crashes <= 3, "the event loops");
    }
    let letters = dead_letters(database).await;
    assert_eq!((crashes, letters.len()), (3, 1));
    assert!(letters[0].error_message().contains("the worker was lost"));
}

#[tokio::test]
async fn sqlite() {
    let (first, second) = (Database::sqlite(), Database::sqlite());
    tokio::join!(three_workers_under_sigkill(&first), an_event_that_kills_its_process(&second));
}

/// One test, so that the restart disturbs no other.
#[cfg(feature = "postgres")]
#[tokio::test]
async fn postgres() {
    let (first, second) = (Database::postgres().await, Database::postgres().await);
    tokio::join!(three_workers_under_sigkill(&first), an_event_that_kills_its_process(&second));

    let database = Database::postgres().await;
    let workers: Vec<Child> = (0..3).map(|_| worker(&database, "produce")).collect();
    for _ in 0..2 {
        progress(&database, 300).await;
        let restart =
            std::env::var("RESTART_DATABASE").expect("run this through scripts/with-postgres");
        assert!(Command::new("sh").args(["-c", &restart]).status().await.unwrap().success());
    }
    progress(&database, 100).await;
    finish_and_audit(&database, workers).await;
}
