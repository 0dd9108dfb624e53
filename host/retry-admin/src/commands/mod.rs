//! Runs the command that the arguments name.

mod entry;
mod events;
mod invoke;
mod lists;
mod queues;
mod timers;
mod workers;

use crate::arguments::{Arguments, Command};
use crate::location::Location;
use crate::output::{Output, spinner};
use anyhow::{Result, bail};
use retry_host::{DeadLetter, ErrorKind, UndeliveredRecord};
use serde_json::json;

pub async fn run(Arguments { store, json, command }: Arguments) -> Result<()> {
    let (location, output) = (Location::parse(store)?, &mut Output::new(json));
    let store = location.open();
    match command {
        Command::Queues { queue } => queues::list(&store.await?, queue, output).await,
        Command::Invoke(invoke) => invoke::run(&store.await?, invoke, output).await,
        Command::Events(action) => events::run(&store.await?, action, output).await,
        Command::Workers { queue } => workers::list(&store.await?, queue, output).await,
        Command::Timers => timers::list(&store.await?, output).await,
        Command::DeadLetters(action) => {
            lists::run::<DeadLetter>(&store.await?, action, output).await
        }
        Command::Records(action) => {
            lists::run::<UndeliveredRecord>(&store.await?, action, output).await
        }
        Command::Pause { queue } => queues::set_paused(&store.await?, &queue, true, output).await,
        Command::Resume { queue } => queues::set_paused(&store.await?, &queue, false, output).await,
        Command::Migrate { create } => migrate(&location, create, output).await,
    }?;
    output.flush()
}

async fn migrate(location: &Location, may_create: bool, output: &mut Output) -> Result<()> {
    let done = match location.open().await {
        Ok(_) => return output.report("The tables are up to date.", &json!({ "changed": false })),
        Err(error) => match error.kind() {
            ErrorKind::OlderSchema => "Migrated the tables.",
            ErrorKind::NoSchema if may_create => "Created the tables.",
            ErrorKind::NoSchema => bail!("{error}, or pass --create"),
            _ => bail!(error),
        },
    };
    let spinner = spinner("Migrating".to_owned());
    location.create_or_migrate().await?;
    drop(spinner);
    output.report(done, &json!({ "changed": true }))
}
