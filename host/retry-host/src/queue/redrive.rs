//! A redrive with a limit, of named entries, or as a dry run.

use super::bulk::{Pages, clear, letters_left};
use super::intake::Intake;
use super::{Queue, UndeliveredRecord, request_id};
use crate::store::{List, ListChange, Listed};
use crate::{DeadLetter, Error};
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

/// How far [`redrive_with`](Queue::redrive_with) goes.
///
/// ```
/// let options = retry_host::RedriveOptions::new().limit(100).dry_run(true);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct RedriveOptions {
    limit: Option<u64>,
    is_dry_run: bool,
    request_ids: Option<Vec<String>>,
}

impl RedriveOptions {
    /// All of them, and in earnest.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops once so many have been redriven, oldest first. A letter that stays does not count.
    pub fn limit(self, limit: u64) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Changes nothing, and counts what would happen.
    pub fn dry_run(self, is_dry_run: bool) -> Self {
        Self { is_dry_run, ..self }
    }

    /// Looks only at these. Dead letters are then looked up, and not read through.
    pub fn request_ids(self, request_ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { request_ids: Some(request_ids.into_iter().map(Into::into).collect()), ..self }
    }
}

/// What a redrive did, or what a dry run would have done.
///
/// ```
/// fn show(outcome: retry_host::RedriveOutcome) {
///     println!("{} were redriven, and {} stayed", outcome.redriven(), outcome.stayed());
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RedriveOutcome {
    redriven: u64,
    stayed: u64,
}

impl RedriveOutcome {
    /// The dead letters that became events, or the records that fell due.
    #[must_use]
    pub fn redriven(&self) -> u64 {
        self.redriven
    }

    /// The chosen letters whose key was in use, or the chosen records that were being sent.
    #[must_use]
    pub fn stayed(&self) -> u64 {
        self.stayed
    }
}

impl<T> Queue<T> {
    /// Like [`redrive_where`](Self::redrive_where), with a limit or as a dry run.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let trial = retry_host::RedriveOptions::new().limit(10);
    /// let outcome = queue.redrive_with(trial, |letter| letter.error_code() == 429).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of `redrive_where`. Or a request id is no UUID, and nothing was changed.
    pub async fn redrive_with(
        &self,
        options: RedriveOptions,
        mut choose: impl FnMut(&DeadLetter) -> bool,
    ) -> Result<RedriveOutcome, Error> {
        redrive(self.checked()?, List::DeadLetters, options, |row| choose(&DeadLetter::read(row)))
            .await
    }

    /// Like [`redrive_records_where`](Self::redrive_records_where), with a limit or as a dry run.
    /// A dry run also counts the records that are being sent.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// queue.redrive_records_with(retry_host::RedriveOptions::new().limit(1), |_| true).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed. Or a request id is no UUID, and nothing was changed.
    pub async fn redrive_records_with(
        &self,
        options: RedriveOptions,
        mut choose: impl FnMut(&UndeliveredRecord) -> bool,
    ) -> Result<RedriveOutcome, Error> {
        redrive(self.checked()?, List::Records, options, |row| {
            choose(&UndeliveredRecord::read(row))
        })
        .await
    }
}

async fn redrive(
    intake: &Intake,
    list: List,
    RedriveOptions { limit, is_dry_run, request_ids }: RedriveOptions,
    mut choose: impl FnMut(Listed) -> bool,
) -> Result<RedriveOutcome, Error> {
    let parsed = request_ids.map(|ids| ids.iter().map(|id| request_id::parse(id)).collect());
    let only: Option<BTreeSet<String>> = parsed.transpose()?;
    let mut pages = match &only {
        Some(ids) if list == List::DeadLetters => Pages::of_letters(intake, ids).await?,
        _ => Pages::of_all(intake, list).await?,
    };
    let (limit, mut outcome) = (limit.unwrap_or(u64::MAX), RedriveOutcome::default());
    let (mut page, mut keys_taken) = (Vec::new().into_iter(), HashSet::new());
    while outcome.redriven < limit {
        if page.len() == 0 {
            let Some(next) = pages.next().await? else { break };
            page = next.into_iter();
        }
        let chosen = page.by_ref().filter_map(|row: Listed| {
            let is_named = only.as_ref().is_none_or(|ids| ids.contains(&row.request_id));
            let name = ((row.id, row.request_id.clone()), row.history.key.clone());
            (is_named && choose(row)).then_some(name)
        });
        let room = (limit - outcome.redriven).try_into().unwrap_or(usize::MAX);
        let (rows, keys): (Vec<_>, Vec<_>) = chosen.take(room).unzip();
        let chosen = rows.len() as u64;
        let redriven = if is_dry_run {
            chosen - staying(intake, keys.into_iter().flatten().collect(), &mut keys_taken).await?
        } else {
            clear(intake, ListChange { list, rows: rows.clone(), redrive: true }).await?
        };
        outcome.redriven += redriven;
        // A letter that was not redriven here has not stayed if another call has taken it.
        outcome.stayed += match chosen - redriven {
            1.. if list == List::DeadLetters && !is_dry_run => letters_left(intake, &rows).await?,
            others => others,
        };
    }
    Ok(outcome)
}

/// How many letters with these keys would stay, because an event or an earlier letter has the key.
async fn staying(
    Intake { function, store, .. }: &Intake,
    keys: Vec<Vec<u8>>,
    taken: &mut HashSet<Vec<u8>>,
) -> Result<u64, Error> {
    if !keys.is_empty() {
        taken.extend(store.backend.keys_in_use(Arc::clone(function), keys.clone()).await?);
    }
    Ok(keys.into_iter().map(|key| u64::from(!taken.insert(key))).sum())
}
