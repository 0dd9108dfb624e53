//! Lists the living workers with their settings.

use super::queues::names;
use crate::output::Output;
use crate::text::interval;
use anyhow::Result;
use retry_host::{QueueWorker, Store};
use serde_json::json;

pub async fn list(store: &Store, only: Option<String>, output: &mut Output) -> Result<()> {
    let mut rows = Vec::new();
    for name in names(store, only).await? {
        for worker in store.queue::<()>(&name).workers().await? {
            let id = format!("{:016x}", worker.id());
            if output.is_json {
                output.json(&json!({
                    "queue": name,
                    "worker": id,
                    "silentSeconds": worker.silent_for().as_secs_f64(),
                    "concurrency": worker.concurrency(),
                    "timeoutSeconds": worker.timeout().as_secs_f64(),
                    "onSuccess": worker.has_on_success(),
                    "onFailure": worker.has_on_failure(),
                    "policy": worker.policy(),
                }))?;
                continue;
            }
            rows.push(vec![
                name.clone(),
                id,
                format!("{}s", worker.silent_for().as_secs()),
                worker.concurrency().to_string(),
                interval(worker.timeout()),
                destinations(&worker).to_owned(),
                worker.policy().to_owned(),
            ]);
        }
    }
    if output.is_json {
        return Ok(());
    }
    output.table(
        &["QUEUE", "WORKER", "SILENT", "CONCURRENCY", "TIMEOUT", "DESTINATIONS", "POLICY"],
        rows,
    )
}

fn destinations(worker: &QueueWorker) -> &'static str {
    match (worker.has_on_success(), worker.has_on_failure()) {
        (true, true) => "both",
        (true, false) => "on_success",
        (false, true) => "on_failure",
        (false, false) => "-",
    }
}
