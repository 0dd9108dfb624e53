//! What every store does. A store holds rows and keeps time, and knows nothing of retries.

use super::events::{Census, EventChange, EventRow, Search, WorkerRow};
use super::exchange::{Exchange, Reply};
use super::list::{List, ListChange, Listed, Page, Tally};
use crate::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub(crate) type Answer<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send + 'a>>;

/// The most failure records that wait for one timer.
pub(crate) const MOST_TIMER_RECORDS: u16 = 1000;
/// How long a record that was taken is kept from other processes. It outlasts one delivery.
pub(crate) const TIMER_RECORD_HOLD: Duration = Duration::from_secs(15);

/// What came of asking for a timer's lock.
pub(crate) struct TimerLock {
    pub is_taken: bool,
    pub status: Option<String>,
    /// The database's time. The memory store has none of its own.
    pub now: Option<SystemTime>,
}

pub(crate) trait Backend: Send + Sync {
    /// Names the store in messages, without any password.
    fn name(&self) -> &str;

    fn exchange(&self, exchange: Arc<Exchange>) -> Answer<'_, Reply>;

    /// The function's rows in each lane, with its inbox among the events. Counting stops at `most`.
    fn count(&self, function: Arc<str>, most: [u64; 3]) -> Answer<'_, [u64; 3]>;

    /// The function's workers that run events, and have neither left nor been declared dead.
    fn readers(&self, function: Arc<str>) -> Answer<'_, Vec<i64>>;

    /// Takes a worker off the list of workers, and frees its timer lock. Its process is
    /// removed too, if it has no other worker, lock or claim.
    fn leave(&self, process: i64, worker: i64) -> Answer<'_, ()>;

    /// Tells other processes soon that the function has rows for them, if there is a way to.
    fn announce(&self, _function: &Arc<str>) {}

    /// The SQL that adds a function's name, a request id and a payload to the inbox, if there is one.
    /// The second also takes a key in hex and a delay in microseconds, which may be empty and 0.
    fn inbox_insert(&self) -> Option<[&'static str; 2]>;

    /// Every function that has had an event, has a worker or is paused, in any order.
    fn functions(&self) -> Answer<'_, Vec<String>>;

    fn tally(&self, function: Arc<str>) -> Answer<'_, Tally>;

    /// While a function is paused, an exchange claims none of its events.
    fn set_paused(&self, function: Arc<str>, is_paused: bool) -> Answer<'_, ()>;

    /// No row that is on the list now has a higher id, and no later dead letter has a lower one.
    fn last_id(&self, function: Arc<str>, list: List) -> Answer<'_, i64>;

    fn page(&self, function: Arc<str>, page: Page) -> Answer<'_, Vec<Listed>>;

    /// Returns the number of rows that were cleared. A dead letter whose key is live is not redriven.
    fn clear(&self, function: Arc<str>, change: ListChange) -> Answer<'_, u64>;

    /// The id of the dead letter with this request id.
    fn find_letter(&self, function: Arc<str>, request_id: String) -> Answer<'_, Option<i64>>;

    /// The request id of the event that waits or runs with this dead letter's key.
    fn key_holder(&self, function: Arc<str>, letter: i64) -> Answer<'_, Option<String>>;

    fn keys_in_use(&self, function: Arc<str>, keys: Vec<Vec<u8>>) -> Answer<'_, Vec<Vec<u8>>>;

    fn events(&self, function: Arc<str>, search: Search) -> Answer<'_, Vec<EventRow>>;

    /// False if the event no longer waits in that place, and nothing was changed.
    fn change_event(&self, function: Arc<str>, change: EventChange) -> Answer<'_, bool>;

    fn census(&self, function: Arc<str>, limit: u64) -> Answer<'_, Census>;

    fn is_paused(&self, function: Arc<str>) -> Answer<'_, bool>;

    fn workers(&self, function: Arc<str>) -> Answer<'_, Vec<WorkerRow>>;

    /// Each timer's name and status, in any order.
    fn timers(&self) -> Answer<'_, Vec<(String, String)>>;

    fn timer_status(&self, timer: &str) -> Answer<'_, Option<String>>;

    fn set_timer_status(&self, timer: &str, status: String) -> Answer<'_, ()>;

    /// A lock lasts until it is freed, its worker leaves, or its process is declared dead.
    fn lock_timer(&self, timer: Arc<str>, worker: i64) -> Answer<'_, TimerLock>;

    /// Also writes the status, if the worker still has the lock.
    fn unlock_timer(&self, timer: Arc<str>, worker: i64, status: Option<String>) -> Answer<'_, ()>;

    /// Adds a failure record. Returns how many of the oldest had to go.
    fn keep_timer_record(&self, timer: Arc<str>, record: String) -> Answer<'_, u64>;

    /// Holds the oldest record that nobody holds, and returns it with its id.
    fn take_timer_record(&self, timer: Arc<str>) -> Answer<'_, Option<(i64, String)>>;

    /// Deletes a record that is done with, and otherwise ends the hold on it.
    fn settle_timer_record(&self, timer: Arc<str>, id: i64, is_done: bool) -> Answer<'_, ()>;

    /// Takes out the waiting events that would be lost with the process, if `take` accepts them
    /// and the function has no worker left.
    fn take_volatile(&self, _function: &str, _take: &mut dyn FnMut(&[u8]) -> bool) {}
}
