//! Lists, shows, exports, redrives and purges a queue's dead letters or its records.

use super::entry::{Entry, show};
use super::queues::{Queue, hindrance, known};
use crate::arguments::{Action, Selection};
use crate::output::{Output, progress};
use crate::text::{counted, harmless};
use anyhow::{Result, anyhow, bail, ensure};
use retry_host::{RedriveOptions, Store};
use serde_json::json;
use std::collections::BTreeSet;
use std::io::{IsTerminal, Write, stderr, stdin};

/// The entries in one page. An event has at most 1 MiB, so a page of events takes at most this many
/// MiB.
const PAGE: usize = 200;

struct List<E> {
    queue: Queue,
    selection: Selection,
    /// The entries that were there when the command began, or the most that it will work on.
    total: u64,
    /// The entries that `--id` names, if they could be looked up. Then no others are read.
    named: Option<Vec<E>>,
}

pub async fn run<E: Entry>(store: &Store, action: Action, output: &mut Output) -> Result<()> {
    let open = |selection| List::<E>::open(store, selection, None);
    match action {
        Action::List { selection, limit } => open(selection).await?.list(limit, output).await,
        Action::Show { queue, request_id } => {
            open(Selection { queue, ids: vec![request_id], ..Selection::default() })
                .await?
                .show(output)
                .await
        }
        Action::Export(selection) => open(selection).await?.export(output).await,
        Action::Redrive { selection, limit, dry_run } => {
            List::<E>::open(store, selection, limit).await?.redrive(limit, dry_run, output).await
        }
        Action::Purge { selection, yes } => open(selection).await?.purge(yes, output).await,
    }
}

impl<E: Entry> List<E> {
    /// A request id that is not there is an error, before anything is changed.
    async fn open(store: &Store, mut selection: Selection, limit: Option<u64>) -> Result<Self> {
        E::check(&selection)?;
        selection.ids = selection.ids.iter().map(|id| id.trim().to_lowercase()).collect();
        selection.ids.sort_unstable();
        selection.ids.dedup();
        let queue = known(store, &selection.queue).await?;
        let named = match &selection.ids[..] {
            [] => None,
            ids => E::look_up(&queue, ids).await?,
        };
        // Counting takes as long as the list is.
        let total = match named.as_ref().map(|named| named.len() as u64).or(limit) {
            Some(most) => most,
            None => E::count(&queue.stats().await?),
        };
        let list = Self { queue, selection, total, named };
        let mut missing: BTreeSet<&str> = list.selection.ids.iter().map(String::as_str).collect();
        if !missing.is_empty() {
            let strike = |entry: E| {
                missing.remove(entry.request_id());
                Ok(!missing.is_empty())
            };
            list.read("Searching", strike).await?;
        }
        if let Some(id) = missing.first() {
            bail!(
                "`{}` has no {} with the request id `{id}`; `list` shows those that it has",
                list.selection.queue,
                E::NOUN
            );
        }
        Ok(list)
    }

    fn selects(&self, entry: &E) -> bool {
        let ids = &self.selection.ids;
        let is_named = ids.binary_search_by(|id| id.as_str().cmp(entry.request_id())).is_ok();
        (ids.is_empty() || is_named) && entry.meets(&self.selection)
    }

    /// Gives `visit` each entry, for as long as it returns true. Dead letters that come meanwhile are
    /// left out, so that it ends even if they come faster than they are read.
    async fn read(
        &self,
        doing: &'static str,
        mut visit: impl FnMut(E) -> Result<bool>,
    ) -> Result<()> {
        let (bar, mut after) = (progress(doing, self.total)?, None);
        if let Some(named) = &self.named {
            let stop =
                named.iter().cloned().map(visit).find(|goes_on| !matches!(goes_on, Ok(true)));
            return stop.transpose().map(drop);
        }
        while !E::IS_EVENT || bar.position() < self.total {
            let page = E::page(&self.queue, after, PAGE).await?;
            let Some(last) = page.last() else { break };
            after = Some(last.position());
            bar.inc(page.len() as u64);
            for entry in page {
                if !visit(entry)? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    async fn list(&self, limit: u64, output: &mut Output) -> Result<()> {
        let (mut rows, mut found) = (Vec::new(), 0);
        let add = |entry: E| {
            let is_selected = self.selects(&entry);
            found += u64::from(is_selected);
            match (is_selected && found <= limit, output.is_json) {
                (true, true) => output.json(&entry.json())?,
                (true, false) => rows.push(entry.short_cells()),
                (false, _) => {}
            }
            Ok(found <= limit)
        };
        self.read("Reading", add).await?;
        if !output.is_json {
            output.table(E::HEADINGS, rows)?;
        }
        if found > limit {
            let total = counted(self.total, E::NOUN);
            output.note(&format!(
                "There are more, of {total} in all; raise --limit, or use `export`."
            ))?;
        }
        Ok(())
    }

    async fn show(&self, output: &mut Output) -> Result<()> {
        let mut found = None;
        let find = |entry| {
            found = Some(entry).filter(|entry| self.selects(entry));
            Ok(found.is_none())
        };
        self.read("Reading", find).await?;
        let entry = found.ok_or_else(|| anyhow!("the {} has just been removed", E::NOUN))?;
        show(&entry, None, output)
    }

    async fn export(&self, output: &mut Output) -> Result<()> {
        let write = |entry: E| {
            if self.selects(&entry) {
                output.json(&entry.json())?;
            }
            Ok(true)
        };
        self.read("Exporting", write).await
    }

    async fn redrive(
        &self,
        limit: Option<u64>,
        is_dry_run: bool,
        output: &mut Output,
    ) -> Result<()> {
        let mut options =
            RedriveOptions::new().limit(limit.unwrap_or(u64::MAX)).dry_run(is_dry_run);
        if self.named.is_some() {
            options = options.request_ids(&self.selection.ids);
        }
        let bar = progress(if is_dry_run { "Counting" } else { "Redriving" }, self.total)?;
        let outcome = E::redrive(&self.queue, options, |entry| {
            let is_chosen = self.selects(entry);
            bar.inc((is_chosen || limit.is_none()).into());
            is_chosen
        });
        let outcome = outcome.await.map_err(|error| {
            if is_dry_run {
                return anyhow!(error);
            }
            anyhow!("{error}. Some may have been redriven; run this again for the rest")
        })?;
        drop(bar);
        let [did, stay, redriven_key, stayed_key] = if is_dry_run {
            ["Would redrive", "would stay", "wouldRedrive", "wouldStay"]
        } else {
            ["Redrove", "stayed", "redriven", "stayed"]
        };
        let (redriven, stayed) = (outcome.redriven(), outcome.stayed());
        let mut text = format!("{did} {}.", counted(redriven, E::NOUN));
        let mut json = json!({ redriven_key: redriven });
        if E::IS_EVENT && stayed > 0 {
            text = format!(
                "{text} {stayed} {stay}, because an event with the same key waits or runs."
            );
            json[stayed_key] = stayed.into();
        }
        output.report(&text, &json)?;
        if E::IS_EVENT
            && !output.is_json
            && let Some(note) = hindrance(&self.queue).await?
        {
            output.note(note)?;
        }
        Ok(())
    }

    async fn purge(&self, is_confirmed: bool, output: &mut Output) -> Result<()> {
        let confirmed = if is_confirmed { None } else { Some(self.confirmed().await?) };
        let bar = progress("Deleting", self.total)?;
        let purged = E::purge(&self.queue, self.named.as_deref(), |entry| {
            bar.inc(1);
            let name = || (entry.position(), entry.request_id().to_owned());
            confirmed.as_ref().is_none_or(|names| names.contains(&name())) && self.selects(entry)
        });
        let purged = purged.await.map_err(|error| {
            anyhow!("{error}. Some may have been deleted; run this again for the rest")
        })?;
        drop(bar);
        output.report(
            &format!("Deleted {}.", counted(purged, E::NOUN)),
            &json!({ "deleted": purged }),
        )
    }

    /// The positions and request ids of what the operator agrees to delete. Entries that come while
    /// the question waits are not among them, even if one is given an old position.
    async fn confirmed(&self) -> Result<BTreeSet<(u64, String)>> {
        let mut names = BTreeSet::new();
        let note = |entry: E| {
            names.extend(
                self.selects(&entry).then(|| (entry.position(), entry.request_id().to_owned())),
            );
            Ok(true)
        };
        self.read("Counting", note).await?;
        if names.is_empty() {
            return Ok(names);
        }
        let what = format!(
            "{} of `{}`",
            counted(names.len() as u64, E::NOUN),
            harmless(&self.selection.queue)
        );
        ensure!(
            stdin().is_terminal() && stderr().is_terminal(),
            "this would delete {what}, and there is no terminal to ask on; pass --yes"
        );
        write!(stderr(), "Delete {what} for good? [y/N] ")?;
        let mut answer = String::new();
        stdin().read_line(&mut answer)?;
        ensure!(matches!(&*answer.trim().to_lowercase(), "y" | "yes"), "nothing was deleted");
        Ok(names)
    }
}
