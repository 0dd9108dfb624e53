//! graphile-worker, which runs on Node, and its port, the crate `graphile_worker`.

use super::{Progress, until_gone};
use crate::EVENT;
use crate::work_off::EVENTS;
use graphile_worker::{
    IntoTaskHandlerResult, JobSpec, LocalQueueConfig, RawJobSpec, TaskHandler, WorkerContext,
    WorkerOptions,
};
use hostkit::database::Database;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Runs one of the measurements in `graphile.cjs`.
pub async fn on_node(arguments: &[&str]) -> f64 {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("graphile-worker");
    if !folder.join("node_modules").exists() {
        let mut install = Command::new("npm");
        install.args(["install", "--silent", "graphile-worker@0.17", "--prefix"]).arg(&folder);
        assert!(install.status().expect("this benchmark needs Node and npm").success());
    }
    let database = Database::postgres().await;
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/queue/peers/graphile.cjs"));
    node.args([&database.location, &EVENTS.to_string(), EVENT]).args(arguments);
    let output = node.env("NODE_PATH", folder.join("node_modules")).output().unwrap();
    let rate = String::from_utf8_lossy(&output.stdout).trim().parse();
    rate.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Job(String);

impl TaskHandler for Job {
    const IDENTIFIER: &'static str = "bench";

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        context.get_ext::<Progress>().unwrap().add();
    }
}

pub async fn work_off(slots: usize, batch: usize) -> f64 {
    let (database, progress) = (Database::postgres().await, Progress::default());
    let options = WorkerOptions::default()
        .database_url(&database.location)
        .concurrency(slots)
        .local_queue(LocalQueueConfig::default().with_size(batch))
        .complete_job_batch_delay(Duration::from_millis(5))
        .listen_os_shutdown_signals(false)
        .add_extension(progress.clone())
        .define_job::<Job>();
    let worker = Arc::new(options.init().await.unwrap());
    let job = |_| RawJobSpec {
        identifier: Job::IDENTIFIER.to_owned(),
        payload: EVENT.into(),
        spec: JobSpec::default(),
    };
    worker.create_utils().add_raw_jobs(&(0..EVENTS).map(job).collect::<Vec<_>>()).await.unwrap();
    database.execute("ANALYZE").await;

    let (start, running) = (Instant::now(), Arc::clone(&worker));
    let running = tokio::spawn(async move { running.run().await.unwrap() });
    progress.reaches(EVENTS).await;
    until_gone(&database, "graphile_worker._private_jobs").await;
    let rate = f64::from(EVENTS) / start.elapsed().as_secs_f64();
    worker.request_shutdown();
    running.await.unwrap();
    rate
}
