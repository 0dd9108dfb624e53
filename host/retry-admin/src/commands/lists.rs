//! Lists, shows, exports, redrives and purges a queue's dead letters or its records.

use super::entry::Entry;
use super::queues::{Queue, known};
use crate::arguments::{Action, Selection};
use crate::output::{Output, progress};
use crate::text::{counted, harmless};
use anyhow::{Result, anyhow, bail, ensure};
use retry_host::Store;
use serde_json::json;
use std::collections::BTreeSet;
use std::io::{IsTerminal, Write, stderr, stdin};
use std::marker::PhantomData;

/// The entries in one page. An event has at most 1 MiB, so a page of events takes at most this many
/// MiB.
const PAGE: usize = 200;

struct List<E> {
    queue: Queue,
    selection: Selection,
    /// The entries that were there when the command began.
    total: u64,
    entry: PhantomData<E>,
}

pub async fn run<E: Entry>(store: &Store, action: Action, output: &mut Output) -> Result<()> {
    let open = |selection| List::<E>::open(store, selection);
    match action {
        Action::List { selection, limit } => open(selection).await?.list(limit, output).await,
        Action::Show { queue, request_id } => {
            open(Selection { queue, ids: vec![request_id], ..Selection::default() })
                .await?
                .show(output)
                .await
        }
        Action::Export(selection) => open(selection).await?.export(output).await,
        Action::Redrive(selection) => open(selection).await?.redrive(output).await,
        Action::Purge { selection, yes } => open(selection).await?.purge(yes, output).await,
    }
}

impl<E: Entry> List<E> {
    /// A request id that is not there is an error, before anything is changed.
    async fn open(store: &Store, mut selection: Selection) -> Result<Self> {
        E::check(&selection)?;
        selection.ids = selection.ids.iter().map(|id| id.trim().to_lowercase()).collect();
        selection.ids.sort_unstable();
        let queue = known(store, &selection.queue).await?;
        let total = E::count(&queue.stats().await?);
        let list = Self { queue, selection, total, entry: PhantomData };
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
        if output.is_json {
            return output.json(&entry.json());
        }
        let more = entry.more().into_iter().filter_map(|(heading, cell)| Some((heading, cell?)));
        let mut fields = E::HEADINGS.iter().copied().zip(entry.cells()).chain(more);
        fields.try_for_each(|(heading, cell)| {
            output.line(&format!("{}: {cell}", heading.to_lowercase()))
        })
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

    async fn redrive(&self, output: &mut Output) -> Result<()> {
        let bar = progress("Redriving", self.total)?;
        let mut chosen = 0;
        let redriven = E::redrive(&self.queue, |entry| {
            bar.inc(1);
            let is_chosen = self.selects(entry);
            chosen += u64::from(is_chosen);
            is_chosen
        });
        let redriven = redriven.await.map_err(|error| {
            anyhow!("{error}. Some may have been redriven; run this again for the rest")
        })?;
        drop(bar);
        let (mut text, mut json) =
            (format!("Redrove {}.", counted(redriven, E::NOUN)), json!({ "redriven": redriven }));
        if E::IS_EVENT && chosen > redriven {
            let stayed = chosen - redriven;
            text = format!(
                "{text} {stayed} stayed, because an event with the same key waits or runs."
            );
            json["stayed"] = stayed.into();
        }
        output.report(&text, &json)?;
        if E::IS_EVENT && !output.is_json && self.queue.stats().await?.is_paused() {
            output.note("The queue is paused; its events run after `retry-admin resume`.")?;
        }
        Ok(())
    }

    async fn purge(&self, is_confirmed: bool, output: &mut Output) -> Result<()> {
        let confirmed = if is_confirmed { None } else { Some(self.confirmed().await?) };
        let bar = progress("Deleting", self.total)?;
        let purged = E::purge(&self.queue, |entry| {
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
