//! Adds events from a file or standard input.

use super::queues::known;
use crate::arguments::Invoke;
use crate::input;
use crate::output::{Output, spinner};
use crate::text::counted;
use anyhow::{Result, anyhow, ensure};
use retry_host::{ErrorKind, EventRef, InvokeOptions, Store};
use serde_json::json;
use std::fs::File;
use std::io::{IsTerminal, stdin};

pub async fn run(store: &Store, invoke: Invoke, output: &mut Output) -> Result<()> {
    let Invoke { queue: name, file, array, create, capacity, key, delay } = invoke;
    let queue = if create {
        ensure!(
            name.trim() == name && !name.contains("://"),
            "`{name}` has a space at an end, or is a URL; check the queue's name"
        );
        store.queue(&name)
    } else {
        known(store, &name)
            .await
            .map_err(|error| anyhow!("{error}. To start a new queue, pass --create"))?
    };
    let events = match file.filter(|path| path.as_os_str() != "-") {
        Some(path) => (File::open(&path).map_err(Into::into))
            .and_then(|file| input::events(file, array))
            .map_err(|error| anyhow!("{}: {error}", path.display())),
        None => {
            if stdin().is_terminal() {
                output.note(
                    "Type one JSON event on each line, and end the input when you are done.",
                )?;
            }
            input::events(stdin().lock(), array)
        }
    };
    let events = events.map_err(|error| anyhow!("{error}. No event was added"))?;

    let number = counted(events.len() as u64, "event");
    let spinner = spinner(format!("Adding {number}"));
    let options = InvokeOptions::new().delay(delay.unwrap_or_default());
    let options = key.iter().fold(options, InvokeOptions::key);
    let queue = queue.with_capacity(capacity);
    let added = queue.invoke_all_with(events, options).await;
    drop(spinner);
    let request_ids = added.map_err(|error| match error.kind() {
        ErrorKind::Storage => anyhow!("{error}. Either all of the {number} were added or none; `retry-admin queues` shows the count"),
        ErrorKind::QueueFull => anyhow!("{error}. No event was added; --capacity sets the limit"),
        _ => anyhow!("{error}. No event was added"),
    })?;
    if let Some(key) = key.filter(|_| request_ids.is_empty()) {
        let holder = queue.find(EventRef::Key(&key)).await?;
        let holder = holder.as_ref().map(retry_host::QueuedEvent::request_id);
        let sentence = format!(
            "Added nothing, because {} has the key.",
            holder.unwrap_or("an event that has just ended")
        );
        return output
            .report(&sentence, &json!({ "added": 0, "requestIds": [], "duplicateOf": holder }));
    }
    let sentence = format!("Added {number} to {name}.");
    output.report(&sentence, &json!({ "added": request_ids.len(), "requestIds": request_ids }))
}
