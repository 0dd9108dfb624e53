//! Starts worker processes, and reads what they have done.

use hostkit::database::Database;
use retry_host::{BoxError, DeadLetter, InvocationContext, InvocationRecord, Invoker};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::process::ExitStatus;
use std::time::Duration;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

pub const CURRENT: &str = env!("CARGO_BIN_EXE_fault_worker");
/// It only turns a hang into a failure.
pub const DEADLINE: Duration = Duration::from_secs(120);

pub fn start(program: &str, database: &Database, role: &str) -> Child {
    let accepted = database.folder.path().join("accepted");
    let accepted = File::options().create(true).append(true).open(accepted).unwrap();
    let mut command = Command::new(program);
    command.arg(&database.location).arg(database.folder.path()).arg(role);
    command.stdout(accepted).kill_on_drop(true).spawn().unwrap()
}

pub async fn run(program: &str, database: &Database, role: &str) -> ExitStatus {
    let ended = timeout(DEADLINE, start(program, database, role).wait()).await;
    ended.expect("the work did not finish").unwrap()
}

pub async fn kill(worker: &mut Child) {
    assert_eq!(worker.try_wait().unwrap(), None, "a worker ended by itself");
    worker.kill().await.unwrap();
}

fn lines(database: &Database, file: &str) -> Vec<String> {
    let text = fs::read_to_string(database.folder.path().join(file)).unwrap();
    text.lines().map(str::to_owned).collect()
}

/// Waits until the workers have accepted `more` further events, however slow the machine is.
pub async fn progress(database: &Database, more: usize) {
    let goal = lines(database, "accepted").len() + more;
    accepted(database, goal).await;
}

pub async fn accepted(database: &Database, events: usize) {
    let wait = async {
        while lines(database, "accepted").len() < events {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(DEADLINE, wait).await.expect("the workers stalled");
}

/// A kill may tear a line. Its record is then delivered again.
fn records(database: &Database, file: &str) -> HashMap<String, InvocationRecord> {
    let records = lines(database, file)
        .into_iter()
        .filter_map(|line| serde_json::from_str::<InvocationRecord>(&line).ok());
    records.map(|record| (record.request_id().to_owned(), record)).collect()
}

pub async fn dead_letters(database: &Database) -> Vec<DeadLetter> {
    let idle = async |_: u32, _: InvocationContext| Ok::<(), BoxError>(());
    let invoker =
        Invoker::builder("faults", idle).store(database.store().await).start().await.unwrap();
    timeout(DEADLINE, invoker.dead_letters(None, usize::MAX)).await.unwrap().unwrap()
}

/// Checks that every accepted event has ended in exactly one way. Returns the numbers of those that
/// had more attempts than they called for, and of those that failed although they need not have.
pub async fn audit(database: &Database) -> (Vec<u32>, Vec<u32>) {
    let (successes, failures) = (records(database, "successes"), records(database, "failures"));
    let letters = dead_letters(database).await;
    let dead: HashSet<&str> = letters.iter().map(DeadLetter::request_id).collect();
    assert_eq!(dead.len(), letters.len(), "an event was dead-lettered twice");
    assert_eq!(dead, failures.keys().map(String::as_str).collect());
    assert_eq!(database.number("SELECT backlog FROM retry_backlogs").await, 0);
    let (mut charged, mut wronged) = (Vec::new(), Vec::new());
    for line in lines(database, "accepted") {
        let (id, text) = line.split_once(' ').unwrap();
        let number: u32 = text.parse().unwrap();
        match (successes.get(id), failures.get(id)) {
            (Some(success), None) => {
                assert_eq!(success.response_payload(), Some(text));
                let needed = if number.is_multiple_of(3) { 2 } else { 1 };
                charged.extend((success.invoke_count() > needed).then_some(number));
            }
            (None, Some(failure)) => {
                assert_eq!((failure.request_payload(), failure.invoke_count()), (text, 3));
                wronged.extend((!number.is_multiple_of(10)).then_some(number));
            }
            ends => panic!("{line} ended as {ends:?}"),
        }
    }
    assert!(!dead.is_empty() && !successes.is_empty());
    (charged, wronged)
}
