//! Finds, lists and pauses queues.

use crate::output::Output;
use anyhow::{Result, bail};
use retry_host::Store;
use serde_json::json;
use serde_json::value::RawValue;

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

pub async fn list(store: &Store, only: Option<String>, output: &mut Output) -> Result<()> {
    let names = match only {
        Some(name) => known(store, &name).await.map(|_| vec![name])?,
        None => store.queue_names().await?,
    };
    let mut rows = Vec::new();
    for name in names {
        let stats = store.queue::<()>(&name).stats().await?;
        if output.is_json {
            output.json(&json!({
                "queue": name,
                "paused": stats.is_paused(),
                "waiting": stats.waiting(),
                "running": stats.running(),
                "oldestAgeSeconds": stats.oldest_age().map(|age| age.as_secs_f64()),
                "deadLetters": stats.dead_letters(),
                "undelivered": stats.undelivered(),
            }))?;
            continue;
        }
        let oldest = stats
            .oldest_age()
            .map(|age| jiff::SignedDuration::from_secs(age.as_secs().cast_signed()));
        rows.push(vec![
            name,
            if stats.is_paused() { "paused" } else { "active" }.to_owned(),
            stats.waiting().to_string(),
            stats.running().to_string(),
            oldest.map_or("-".to_owned(), |age| format!("{age:#}")),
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
