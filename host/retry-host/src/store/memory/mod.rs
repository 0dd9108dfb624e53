//! The store in memory, on tokio's clock. All its workers share one ledger, so a claim stays
//! until it is settled.

mod function;
mod letters;
mod timer_records;
mod workers;

use super::backend::{Answer, Backend, TimerLock};
use super::events::{Census, EventChange, EventRow, Search, WorkerRow};
use super::exchange::{Exchange, Reply};
use super::list::{List, ListChange, Listed, Page, Tally};
use super::numbers::signed;
use crate::lock::locked;
use function::Function;
use std::collections::HashMap;
use std::future::ready;
use std::sync::{Arc, LazyLock, Mutex};
use tokio::time::Instant;

#[derive(Default)]
pub(super) struct Memory(Mutex<HashMap<Arc<str>, Function>>);

/// Microseconds on tokio's clock. One that was paused may be behind the origin.
fn now() -> i64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    let (origin, now) = (*ORIGIN, Instant::now());
    (signed((now - origin).as_nanos()) - signed((origin - now).as_nanos())).div_euclid(1000)
}

impl Memory {
    fn with<T>(&self, name: Arc<str>, work: impl FnOnce(&mut Function) -> T) -> T {
        work(locked(&self.0).entry(name).or_default())
    }

    fn answer<T: Send + 'static>(
        &self,
        name: Arc<str>,
        work: impl FnOnce(&mut Function) -> T,
    ) -> Answer<'_, T> {
        Box::pin(ready(Ok(self.with(name, work))))
    }
}

impl Backend for Memory {
    fn name(&self) -> &'static str {
        "memory"
    }

    fn exchange(&self, exchange: Arc<Exchange>) -> Answer<'_, Reply> {
        self.answer(Arc::clone(&exchange.function), |function| function.exchange(&exchange, now()))
    }

    fn count(&self, function: Arc<str>, most: [u64; 3]) -> Answer<'_, [u64; 3]> {
        self.answer(function, |function| {
            [0, 1, 2].map(|lane| function.count()[lane].min(most[lane]))
        })
    }

    fn readers(&self, function: Arc<str>) -> Answer<'_, Vec<i64>> {
        self.answer(function, |function| function.workers.readers())
    }

    fn leave(&self, _: i64, worker: i64) -> Answer<'_, ()> {
        for function in locked(&self.0).values_mut() {
            function.workers.leave(worker, now());
            function.timer_lock.take_if(|holder| *holder == worker);
        }
        Box::pin(ready(Ok(())))
    }

    fn inbox_insert(&self) -> Option<[&'static str; 2]> {
        None
    }

    fn functions(&self) -> Answer<'_, Vec<String>> {
        let functions = locked(&self.0);
        let queues = functions.iter().filter(|(_, function)| {
            function.last_id > 0 || function.is_paused || !function.workers.living.is_empty()
        });
        Box::pin(ready(Ok(queues.map(|(name, _)| name.to_string()).collect())))
    }

    fn tally(&self, function: Arc<str>) -> Answer<'_, Tally> {
        self.answer(function, |function| function.tally(now()))
    }

    fn set_paused(&self, function: Arc<str>, is_paused: bool) -> Answer<'_, ()> {
        self.answer(function, |function| function.set_paused(is_paused, now()))
    }

    fn last_id(&self, function: Arc<str>, _: List) -> Answer<'_, i64> {
        self.answer(function, |function| function.last_id)
    }

    fn page(&self, function: Arc<str>, page: Page) -> Answer<'_, Vec<Listed>> {
        self.answer(function, |function| function.page(page, now()))
    }

    fn clear(&self, function: Arc<str>, change: ListChange) -> Answer<'_, u64> {
        let ListChange { list, rows, redrive } = change;
        self.answer(function, |function| {
            rows.iter().filter_map(|(id, _)| function.clear(list, *id, redrive, now())).count()
                as u64
        })
    }

    fn find_letter(&self, function: Arc<str>, request_id: String) -> Answer<'_, Option<i64>> {
        self.answer(function, |function| function.letters.find(&request_id))
    }

    fn key_holder(&self, function: Arc<str>, letter: i64) -> Answer<'_, Option<String>> {
        self.answer(function, |function| function.key_holder(letter))
    }

    fn keys_in_use(&self, function: Arc<str>, keys: Vec<Vec<u8>>) -> Answer<'_, Vec<Vec<u8>>> {
        self.answer(function, |function| {
            keys.into_iter().filter(|key| function.has_key(key)).collect()
        })
    }

    fn events(&self, function: Arc<str>, search: Search) -> Answer<'_, Vec<EventRow>> {
        self.answer(function, |function| function.search(&search, now()))
    }

    fn change_event(&self, function: Arc<str>, change: EventChange) -> Answer<'_, bool> {
        self.answer(function, |function| function.change(&change, now()))
    }

    fn census(&self, function: Arc<str>, limit: u64) -> Answer<'_, Census> {
        self.answer(function, |function| function.census(limit, now()))
    }

    fn is_paused(&self, function: Arc<str>) -> Answer<'_, bool> {
        self.answer(function, |function| function.is_paused)
    }

    fn workers(&self, function: Arc<str>) -> Answer<'_, Vec<WorkerRow>> {
        self.answer(function, |function| function.workers.listed())
    }

    fn timers(&self) -> Answer<'_, Vec<(String, String)>> {
        let functions = locked(&self.0);
        let timers = functions.iter().filter_map(|(name, function)| {
            Some((name.to_string(), function.timer_status.clone()?))
        });
        Box::pin(ready(Ok(timers.collect())))
    }

    fn timer_status(&self, timer: &str) -> Answer<'_, Option<String>> {
        self.answer(timer.into(), |function| function.timer_status.clone())
    }

    fn set_timer_status(&self, timer: &str, status: String) -> Answer<'_, ()> {
        self.answer(timer.into(), |function| function.timer_status = Some(status))
    }

    fn lock_timer(&self, timer: Arc<str>, worker: i64) -> Answer<'_, TimerLock> {
        self.answer(timer, |function| {
            let is_taken = *function.timer_lock.get_or_insert(worker) == worker;
            TimerLock { is_taken, status: function.timer_status.clone(), now: None }
        })
    }

    fn unlock_timer(&self, timer: Arc<str>, worker: i64, status: Option<String>) -> Answer<'_, ()> {
        self.answer(timer, |function| {
            if function.timer_lock.take_if(|holder| *holder == worker).is_some() {
                function.timer_status = status.or(function.timer_status.take());
            }
        })
    }

    fn keep_timer_record(&self, timer: Arc<str>, record: String) -> Answer<'_, u64> {
        self.answer(timer, |function| function.timer_records.keep(record))
    }

    fn take_timer_record(&self, timer: Arc<str>) -> Answer<'_, Option<(i64, String)>> {
        self.answer(timer, |function| function.timer_records.take())
    }

    fn settle_timer_record(&self, timer: Arc<str>, id: i64, is_done: bool) -> Answer<'_, ()> {
        self.answer(timer, |function| function.timer_records.settle(id, is_done))
    }

    fn take_volatile(&self, function: &str, take: &mut dyn FnMut(&[u8]) -> bool) {
        self.with(function.into(), |function| function.take_waiting(take));
    }
}
