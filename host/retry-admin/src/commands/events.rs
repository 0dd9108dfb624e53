//! Lists, counts, finds, cancels and runs the events that wait or run.

use super::entry::{Stored, show};
use super::queues::{Queue, hindrance, known};
use crate::arguments::{EventAction, EventName, Listing};
use crate::output::Output;
use crate::text::{precise_time, shortened, time};
use anyhow::{Result, anyhow, bail};
use retry_host::{CappedCount, DeadLetter, EventRef, EventState, QueuedEvent, Store};
use serde::Serialize;
use serde_json::json;

/// An event has at most 1 MiB, so a page takes at most this many MiB.
const PAGE: usize = 200;
const HEADINGS: &[&str] =
    &["REQUEST ID", "STATE", "DUE AT", "ATTEMPTS", "KEY", "LAST ERROR", "EVENT"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EventJson<'a> {
    request_id: &'a str,
    state: String,
    may_be_running: bool,
    due_at: Option<String>,
    arrived_at: String,
    attempts: u32,
    key: Option<&'a str>,
    last_error: Option<&'a str>,
    #[serde(flatten)]
    event: Stored<'a>,
}

fn as_json(event: &QueuedEvent) -> EventJson<'_> {
    EventJson {
        request_id: event.request_id(),
        state: event.state().to_string(),
        may_be_running: event.may_be_running(),
        due_at: event.due_at().map(precise_time),
        arrived_at: precise_time(event.arrived_at()),
        attempts: event.attempts(),
        key: event.key(),
        last_error: event.last_error(),
        event: Stored::of(event.payload()),
    }
}

fn cells(event: &QueuedEvent) -> [Option<String>; 7] {
    [
        Some(event.request_id().to_owned()),
        Some(event.state().to_string()),
        event.due_at().map(time),
        Some(event.attempts().to_string()),
        event.key().map(str::to_owned),
        event.last_error().map(str::to_owned),
        Some(String::from_utf8_lossy(event.payload()).into_owned()),
    ]
}

pub async fn run(store: &Store, action: EventAction, output: &mut Output) -> Result<()> {
    match action {
        EventAction::List { queue, only, limit } => {
            list(&known(store, &queue).await?, only, limit, output).await
        }
        EventAction::Count { queue, up_to } => {
            count(&known(store, &queue).await?, up_to, output).await
        }
        EventAction::Show(name) => find(&known(store, &name.queue).await?, &name, output).await,
        EventAction::Cancel(name) => {
            let queue = known(store, &name.queue).await?;
            let event = changed(&queue, &name, queue.cancel(name.reference()).await?).await?;
            let doubt = if event.may_be_running() {
                " It may still be running, because its worker went silent during an attempt."
            } else {
                ""
            };
            output.report(&format!("Cancelled {}.{doubt}", event.request_id()), &as_json(&event))
        }
        EventAction::RunNow(name) => {
            let queue = known(store, &name.queue).await?;
            let event = changed(&queue, &name, queue.run_now(name.reference()).await?).await?;
            output.report(&format!("{} runs next.", event.request_id()), &as_json(&event))?;
            hindrance(&queue).await?.map_or(Ok(()), |note| output.note(note))
        }
    }
}

/// The running events come first.
async fn list(queue: &Queue, only: Option<Listing>, limit: u64, output: &mut Output) -> Result<()> {
    let (mut rows, mut left, mut has_more) = (Vec::new(), limit, false);
    for listing in only.map_or(vec![Listing::Running, Listing::Waiting], |only| vec![only]) {
        let mut after = None;
        while !has_more {
            let size = PAGE.min(left.saturating_add(1).try_into().unwrap_or(PAGE));
            let page = match listing {
                Listing::Running => queue.running_events(after, size).await?,
                Listing::Waiting => queue.waiting_events(after, size).await?,
            };
            for event in &page {
                if left == 0 {
                    has_more = true;
                } else if output.is_json {
                    output.json(&as_json(event))?;
                } else {
                    rows.push(
                        cells(event)
                            .map(|cell| shortened(cell.as_deref().unwrap_or("-"), 48))
                            .into(),
                    );
                }
                left = left.saturating_sub(1);
            }
            let Some(last) = page.get(size - 1) else { break };
            after = Some(last.position());
        }
    }
    if !output.is_json {
        output.table(HEADINGS, rows)?;
    }
    if has_more {
        output.note("There are more; raise --limit.")?;
    }
    Ok(())
}

async fn count(queue: &Queue, most: u64, output: &mut Output) -> Result<()> {
    let counts = queue.count_waiting(most).await?;
    let counts = [counts.due(), counts.delayed(), counts.retrying()];
    if output.is_json {
        let [due, delayed, retrying] = counts.map(
            |count: CappedCount| json!({ "atLeast": count.at_least(), "exact": count.is_exact() }),
        );
        return output.json(&json!({ "due": due, "delayed": delayed, "retrying": retrying }));
    }
    output
        .table(&["DUE", "DELAYED", "RETRYING"], vec![counts.map(|count| count.to_string()).into()])
}

/// The dead letters are asked first, because that is quick, and again last, because the event may
/// have failed meanwhile.
async fn find(queue: &Queue, name: &EventName, output: &mut Output) -> Result<()> {
    let mut letter = dead_letter(queue, name).await?;
    if letter.is_none() {
        if let Some(event) = queue.find(name.reference()).await? {
            return show_event(queue, &event, output).await;
        }
        letter = dead_letter(queue, name).await?;
    }
    show(&letter.ok_or_else(|| missing(name))?, Some("dead letter"), output)
}

async fn show_event(queue: &Queue, event: &QueuedEvent, output: &mut Output) -> Result<()> {
    if output.is_json {
        return output.json(&as_json(event));
    }
    let fields = HEADINGS.iter().copied().zip(cells(event));
    output.fields(fields.chain([("arrived at", Some(time(event.arrived_at())))]))?;
    if event.state() == EventState::Running {
        return Ok(());
    }
    hindrance(queue).await?.map_or(Ok(()), |note| output.note(note))
}

async fn dead_letter(queue: &Queue, name: &EventName) -> Result<Option<DeadLetter>> {
    let EventRef::Id(id) = name.reference() else { return Ok(None) };
    Ok(queue.dead_letter(id).await?)
}

/// The event that was changed, or why there was none.
async fn changed(
    queue: &Queue,
    name: &EventName,
    event: Option<QueuedEvent>,
) -> Result<QueuedEvent> {
    if event.is_none()
        && let Some(letter) = dead_letter(queue, name).await?
    {
        bail!(
            "the event {} is a dead letter; use `dead-letters redrive` or `dead-letters purge` with --id",
            letter.request_id()
        );
    }
    event.ok_or_else(|| missing(name))
}

fn missing(name: &EventName) -> anyhow::Error {
    let queue = &name.queue;
    match name.reference() {
        EventRef::Key(key) => anyhow!(
            "no event with the key `{key}` waits or runs in `{queue}`; it has ended or was never added, and if it failed, `dead-letters export` has its key"
        ),
        _ => anyhow!(
            "`{queue}` has no event and no dead letter with the request id `{}`; it has succeeded, was deleted, or was never added",
            name.request_id.as_deref().unwrap_or_default()
        ),
    }
}
