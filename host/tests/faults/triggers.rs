//! Processes that run a trigger are killed. The tests of the singleton timer are here.

use crate::workers::DEADLINE;
use hostkit::database::Database;
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc;

/// Worker processes, and the lines that they print.
pub struct Workers {
    pub children: Vec<Child>,
    sender: mpsc::UnboundedSender<String>,
    lines: mpsc::UnboundedReceiver<String>,
}

impl Workers {
    pub fn new() -> Self {
        let (sender, lines) = mpsc::unbounded_channel();
        Self { children: Vec::new(), sender, lines }
    }

    pub fn start(&mut self, arguments: &[&str]) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_trigger_worker"));
        let mut child =
            command.args(arguments).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let (mut lines, sender) =
            (BufReader::new(child.stdout.take().unwrap()).lines(), self.sender.clone());
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                let _ = sender.send(line);
            }
        });
        self.children.push(child);
    }

    pub async fn words(&mut self) -> Vec<String> {
        self.words_unless_stalled().await.expect("the workers stalled")
    }

    pub async fn words_unless_stalled(&mut self) -> Option<Vec<String>> {
        let line = tokio::time::timeout(DEADLINE, self.lines.recv()).await.ok()?;
        Some(line.unwrap().split(' ').map(str::to_owned).collect())
    }
}

/// The three clocks are an hour and a day apart.
async fn a_singleton_runs_each_occurrence_once(database: Database) {
    let mut workers = Workers::new();
    for skew in ["0", "3600", "86400"] {
        workers.start(&["timer", &database.location, skew]);
    }
    let (mut last_ended, mut killed_in) = (0, None);
    for run in 0..12 {
        let [step, second, process] = workers.words().await.try_into().unwrap();
        let scheduled: u64 = second.parse().unwrap();
        assert!(step == "began" && scheduled > last_ended, "{step} {scheduled} after {last_ended}");
        assert!(scheduled <= std::time::UNIX_EPOCH.elapsed().unwrap().as_secs());
        assert_eq!(
            killed_in.take().unwrap_or(scheduled),
            scheduled,
            "the killed run is made again"
        );
        if run == 4 || run == 8 {
            let runner =
                workers.children.iter_mut().find(|child| child.id() == process.parse().ok());
            runner.unwrap().kill().await.unwrap();
            killed_in = Some(scheduled);
        } else {
            assert_eq!(workers.words().await, ["ended", &second, &process]);
            last_ended = scheduled;
        }
    }
}

#[tokio::test]
async fn a_singleton_on_sqlite() {
    a_singleton_runs_each_occurrence_once(Database::sqlite()).await;
}

/// It is called by the one test that may restart the server.
#[cfg(feature = "postgres")]
pub async fn a_singleton_on_postgres() {
    a_singleton_runs_each_occurrence_once(Database::postgres().await).await;
}
