//! Finds, lists and pauses queues.

use crate::output::Output;
use crate::text::interval;
use anyhow::{Result, bail};
use retry_host::Store;
use serde_json::json;
use serde_json::value::RawValue;
use std::time::Duration;

pub type Queue = retry_host::Queue<Box<RawValue>>;

/// The most names that a message lists.
const NAMES_SHOWN: usize = 20;

/// The queue with this name, which the store has to know.
pub async fn known(store: &Store, name: &str) -> Result<Queue> {
    let names = store.queue_names().await?;
    if names.iter().any(|known| known == name) {
        return Ok(store.queue(name));
    }
    match names.len() {
        0 => bail!("there is no queue `{name}`, nor any other; check the store"),
        1..=NAMES_SHOWN => {
            bail!("there is no queue `{name}`; the store has `{}`", names.join("`, `"))
        }
        _ => bail!("there is no queue `{name}`; `retry-admin queues` lists them"),
    }
}

/// All the queues' names, or only this one.
pub async fn names(store: &Store, only: Option<String>) -> Result<Vec<String>> {
    match only {
        Some(name) => known(store, &name).await.map(|_| vec![name]),
        None => Ok(store.queue_names().await?),
    }
}

/// The living workers that run events.
async fn workers(queue: &Queue) -> Result<usize> {
    Ok(queue.workers().await?.iter().filter(|worker| worker.concurrency() > 0).count())
}

/// What keeps the queue's due events from running, if anything does.
pub async fn hindrance(queue: &Queue) -> Result<Option<&'static str>> {
    if queue.is_paused().await? {
        return Ok(Some("The queue is paused; its events run after `retry-admin resume`."));
    }
    Ok((workers(queue).await? == 0)
        .then_some("The queue has no worker; its events run when one starts."))
}

pub async fn list(store: &Store, only: Option<String>, output: &mut Output) -> Result<()> {
    let mut rows = Vec::new();
    for name in names(store, only).await? {
        let queue: Queue = store.queue(&name);
        let (stats, workers) = (queue.stats().await?, workers(&queue).await?);
        if output.is_json {
            output.json(&json!({
                "queue": name,
                "paused": stats.is_paused(),
                "workers": workers,
                "waiting": stats.waiting(),
                "running": stats.running(),
                "oldestAgeSeconds": stats.oldest_age().map(|age| age.as_secs_f64()),
                "deadLetters": stats.dead_letters(),
                "undelivered": stats.undelivered(),
            }))?;
            continue;
        }
        let oldest = stats.oldest_age().map(|age| interval(Duration::from_secs(age.as_secs())));
        let activity = match (stats.is_paused(), workers) {
            (true, _) => "paused",
            (false, 0) => "no worker",
            (false, _) => "active",
        };
        rows.push(vec![
            name,
            activity.to_owned(),
            stats.waiting().to_string(),
            stats.running().to_string(),
            oldest.unwrap_or_else(|| "-".to_owned()),
            stats.dead_letters().to_string(),
            stats.undelivered().to_string(),
        ]);
    }
    if output.is_json {
        return Ok(());
    }
    output.table(
        &["QUEUE", "STATE", "WAITING", "RUNNING", "OLDEST", "DEAD LETTERS", "UNDELIVERED"],
        rows,
    )
}

pub async fn set_paused(
    store: &Store,
    name: &str,
    is_paused: bool,
    output: &mut Output,
) -> Result<()> {
    let queue = known(store, name).await?;
    if is_paused { queue.pause().await } else { queue.resume().await }?;
    let sentence = format!("{} {name}.", if is_paused { "Paused" } else { "Resumed" });
    output.report(&sentence, &json!({ "queue": name, "paused": is_paused }))
}
