//! The command, and a database for it.

use retry_host::{BoxError, InvocationContext, Invoker, Store};
use retry_runtime::ClassifyExt;
use serde_json::Value;
use std::path::PathBuf;
use std::process::Stdio;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

pub struct Admin {
    pub location: String,
    folder: TempDir,
}

impl Admin {
    /// For a SQLite file that does not exist yet.
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self { location: folder.path().join("events.db").to_str().unwrap().to_owned(), folder }
    }

    /// For a new database on the server at `DATABASE_URL`.
    pub async fn postgres(name: &'static str) -> Self {
        let server = std::env::var("DATABASE_URL").expect("run this through scripts/with-postgres");
        let mut connection =
            <sqlx::PgConnection as sqlx::Connection>::connect(&server).await.unwrap();
        let create = sqlx::raw_sql(sqlx::AssertSqlSafe(format!("CREATE DATABASE {name}")));
        create.execute(&mut connection).await.unwrap();
        Self {
            location: format!("{}/{name}", server.rsplit_once('/').unwrap().0),
            ..Self::sqlite()
        }
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub async fn store(&self) -> Store {
        if self.location.starts_with("postgres://") {
            return Store::postgres(&self.location).await.unwrap();
        }
        Store::sqlite(&self.location).await.unwrap()
    }

    /// Gives the queue a dead letter for each text, which is also its error. Returns their ids.
    pub async fn add_letters(&self, queue: &str, texts: &[&str]) -> Vec<String> {
        let fail = async |text: String, _: InvocationContext| Err::<(), _>(text).permanent();
        let down = async |_| Err::<(), BoxError>("down".into());
        let builder = Invoker::builder(queue, fail).store(self.store().await).concurrency(1);
        let worker = builder.on_failure(down).start().await.unwrap();
        let before = worker.stats().await.unwrap().dead_letters();
        let ids = worker.invoke_all(texts.iter().map(ToString::to_string)).await.unwrap();
        while worker.stats().await.unwrap().dead_letters() < before + texts.len() as u64 {}
        worker.shutdown().await.unwrap();
        ids
    }

    /// Standard output if the command succeeds, and otherwise standard error.
    pub async fn run(&self, arguments: &[&str], input: &[u8]) -> Result<String, String> {
        let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_retry-admin"));
        command.args(arguments).env("RETRY_STORE", &self.location).current_dir(&self.folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // The command may end without reading it.
        let _ = child.stdin.take().unwrap().write_all(input).await;
        let output = child.wait_with_output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    pub async fn ok(&self, line: &str) -> String {
        self.run(&line.split(' ').collect::<Vec<_>>(), b"").await.unwrap()
    }

    pub async fn json(&self, line: &str) -> Vec<Value> {
        let output = self.ok(&format!("{line} --json")).await;
        output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Returns the message, which must name this cause.
    pub async fn refused(&self, line: &str, cause: &str) -> String {
        let message = self.run(&line.split(' ').collect::<Vec<_>>(), b"").await.unwrap_err();
        assert!(message.contains(cause), "{line}: {message}");
        message
    }
}
