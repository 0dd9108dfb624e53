//! Dead letters and undelivered records, as entries of a list.

use super::queues::Queue;
use crate::arguments::Selection;
use crate::output::Output;
use crate::text::{precise_time, shortened, time};
use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use retry_host::{
    Condition, DeadLetter, Error, LastAttempt, QueueStats, RedriveOptions, RedriveOutcome,
    UndeliveredRecord,
};
use serde::Serialize;
use serde_json::value::RawValue;

pub trait Entry: Clone {
    const NOUN: &str;
    /// The headings of the table's columns. The first is the request id.
    const HEADINGS: &[&str];
    /// True for dead letters, which differ from records in two ways. A new dead letter joins the
    /// end of its list, but a record takes its event's place in the list. And a pause holds
    /// redriven dead letters back, but records are still sent.
    const IS_EVENT: bool;

    fn count(stats: &QueueStats) -> u64;
    /// Refuses the conditions that are for the other kind of entry.
    fn check(selection: &Selection) -> Result<()>;
    async fn page(queue: &Queue, after: Option<u64>, limit: usize) -> Result<Vec<Self>, Error>;
    /// Those with these request ids, if there is a quicker way to them than to read the list.
    async fn look_up(queue: &Queue, request_ids: &[String]) -> Result<Option<Vec<Self>>, Error>;
    async fn redrive(
        queue: &Queue,
        options: RedriveOptions,
        choose: impl FnMut(&Self) -> bool,
    ) -> Result<RedriveOutcome, Error>;
    async fn purge(
        queue: &Queue,
        named: Option<&[Self]>,
        choose: impl FnMut(&Self) -> bool,
    ) -> Result<u64, Error>;

    fn position(&self) -> u64;
    fn request_id(&self) -> &str;
    /// Whether it meets the selection's conditions, other than the request ids.
    fn meets(&self, selection: &Selection) -> bool;
    /// One for each heading, in full.
    fn cells(&self) -> Vec<String>;
    fn json(&self) -> impl Serialize;

    /// What `show` prints after the cells, where it is known.
    fn more(&self) -> Vec<(&str, Option<String>)> {
        Vec::new()
    }

    fn short_cells(&self) -> Vec<String> {
        self.cells().iter().map(|cell| shortened(cell, 48)).collect()
    }
}

/// Prints an entry in full, with a state if it was not asked for by its kind.
pub fn show<E: Entry>(entry: &E, state: Option<&str>, output: &mut Output) -> Result<()> {
    #[derive(Serialize)]
    struct Shown<'a, T> {
        #[serde(skip_serializing_if = "Option::is_none")]
        state: Option<&'a str>,
        #[serde(flatten)]
        entry: T,
    }
    if output.is_json {
        return output.json(&Shown { state, entry: entry.json() });
    }
    let cells = E::HEADINGS.iter().copied().zip(entry.cells().into_iter().map(Some));
    output
        .fields([("state", state.map(str::to_owned))].into_iter().chain(cells).chain(entry.more()))
}

/// Stored JSON as it is, or damaged bytes in base64.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Stored<'a> {
    Payload(&'a RawValue),
    PayloadBase64(String),
}

impl<'a> Stored<'a> {
    pub fn of(bytes: &'a [u8]) -> Self {
        serde_json::from_slice(bytes)
            .map_or_else(|_| Self::PayloadBase64(BASE64_STANDARD.encode(bytes)), Self::Payload)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LetterJson<'a> {
    request_id: &'a str,
    failed_at: String,
    condition: Condition,
    error_code: u16,
    error_message: &'a str,
    error_type: Option<&'a str>,
    last_attempt: Option<LastAttempt>,
    attempts: Option<u32>,
    arrived_at: Option<String>,
    key: Option<&'a str>,
    #[serde(flatten)]
    event: Stored<'a>,
}

impl Entry for DeadLetter {
    const NOUN: &str = "dead letter";
    const IS_EVENT: bool = true;
    const HEADINGS: &[&str] =
        &["REQUEST ID", "FAILED AT", "CONDITION", "LAST ATTEMPT", "ERROR", "EVENT"];

    fn count(stats: &QueueStats) -> u64 {
        stats.dead_letters()
    }

    fn check(selection: &Selection) -> Result<()> {
        ensure!(selection.destination.is_none(), "--destination is for records; leave it out");
        Ok(())
    }

    async fn page(queue: &Queue, after: Option<u64>, limit: usize) -> Result<Vec<Self>, Error> {
        queue.dead_letters(after, limit).await
    }

    async fn look_up(queue: &Queue, request_ids: &[String]) -> Result<Option<Vec<Self>>, Error> {
        let mut letters = Vec::new();
        for request_id in request_ids {
            letters.extend(queue.dead_letter(request_id).await?);
        }
        letters.sort_unstable_by_key(Self::position);
        Ok(Some(letters))
    }

    async fn redrive(
        queue: &Queue,
        options: RedriveOptions,
        choose: impl FnMut(&Self) -> bool,
    ) -> Result<RedriveOutcome, Error> {
        queue.redrive_with(options, choose).await
    }

    async fn purge(
        queue: &Queue,
        named: Option<&[Self]>,
        mut choose: impl FnMut(&Self) -> bool,
    ) -> Result<u64, Error> {
        let Some(named) = named else { return queue.delete_dead_letters_where(choose).await };
        let mut deleted = 0;
        for request_id in named.iter().map(Self::request_id) {
            // Since it was named, it may have been redriven and have failed again.
            if queue.dead_letter(request_id).await?.is_some_and(|letter| choose(&letter)) {
                deleted += u64::from(queue.delete_dead_letter(request_id).await?);
            }
        }
        Ok(deleted)
    }

    fn position(&self) -> u64 {
        self.position()
    }

    fn request_id(&self) -> &str {
        self.request_id()
    }

    /// A letter whose details are damaged has no known age.
    fn meets(&self, Selection { error, older_than, .. }: &Selection) -> bool {
        let age =
            self.failed_at().elapsed().ok().filter(|_| self.failed_at() > std::time::UNIX_EPOCH);
        error.as_ref().is_none_or(|text| self.error_message().contains(text))
            && older_than.is_none_or(|least| age.is_some_and(|age| age >= least))
    }

    fn cells(&self) -> Vec<String> {
        vec![
            self.request_id().to_owned(),
            time(self.failed_at()),
            self.condition().to_string(),
            self.last_attempt().map_or_else(|| "-".to_owned(), |last| last.to_string()),
            self.error_message().to_owned(),
            String::from_utf8_lossy(self.payload()).into_owned(),
        ]
    }

    fn more(&self) -> Vec<(&str, Option<String>)> {
        vec![
            ("error type", self.error_type().map(str::to_owned)),
            ("attempts", self.attempts().map(|count| count.to_string())),
            ("arrived at", self.arrived_at().map(time)),
            ("key", self.key().map(str::to_owned)),
        ]
    }

    fn json(&self) -> impl Serialize {
        LetterJson {
            request_id: self.request_id(),
            failed_at: precise_time(self.failed_at()),
            condition: self.condition(),
            error_code: self.error_code(),
            error_message: self.error_message(),
            error_type: self.error_type(),
            last_attempt: self.last_attempt(),
            attempts: self.attempts(),
            arrived_at: self.arrived_at().map(precise_time),
            key: self.key(),
            event: Stored::of(self.payload()),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RecordJson<'a> {
    request_id: &'a str,
    destination: &'a str,
    failed_deliveries: u32,
    #[serde(flatten)]
    record: Stored<'a>,
}

impl Entry for UndeliveredRecord {
    const NOUN: &str = "record";
    const IS_EVENT: bool = false;
    const HEADINGS: &[&str] = &["REQUEST ID", "DESTINATION", "FAILED DELIVERIES", "RECORD"];

    fn count(stats: &QueueStats) -> u64 {
        stats.undelivered()
    }

    fn check(Selection { error, older_than, .. }: &Selection) -> Result<()> {
        ensure!(
            error.is_none() && older_than.is_none(),
            "--error and --older-than are for dead letters; leave them out"
        );
        Ok(())
    }

    async fn page(queue: &Queue, after: Option<u64>, limit: usize) -> Result<Vec<Self>, Error> {
        queue.undelivered_records(after, limit).await
    }

    async fn look_up(_: &Queue, _: &[String]) -> Result<Option<Vec<Self>>, Error> {
        Ok(None)
    }

    async fn redrive(
        queue: &Queue,
        options: RedriveOptions,
        choose: impl FnMut(&Self) -> bool,
    ) -> Result<RedriveOutcome, Error> {
        queue.redrive_records_with(options, choose).await
    }

    async fn purge(
        queue: &Queue,
        _: Option<&[Self]>,
        choose: impl FnMut(&Self) -> bool,
    ) -> Result<u64, Error> {
        queue.delete_records_where(choose).await
    }

    fn position(&self) -> u64 {
        self.position()
    }

    fn request_id(&self) -> &str {
        self.request_id()
    }

    fn meets(&self, selection: &Selection) -> bool {
        selection.destination.as_ref().is_none_or(|only| only == destination(self))
    }

    fn cells(&self) -> Vec<String> {
        vec![
            self.request_id().to_owned(),
            destination(self).to_owned(),
            self.failed_deliveries().to_string(),
            String::from_utf8_lossy(self.json()).into_owned(),
        ]
    }

    fn json(&self) -> impl Serialize {
        RecordJson {
            request_id: self.request_id(),
            destination: destination(self),
            failed_deliveries: self.failed_deliveries(),
            record: Stored::of(self.json()),
        }
    }
}

fn destination(record: &UndeliveredRecord) -> &'static str {
    if record.is_success() { "on_success" } else { "on_failure" }
}
