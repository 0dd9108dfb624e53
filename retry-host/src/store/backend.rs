//! What every store does. A store holds rows and keeps time, and knows nothing of retries.

use super::exchange::{Exchange, Reply, StoredLetter};
use crate::Error;
use std::pin::Pin;
use std::sync::Arc;

pub(crate) type Answer<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send + 'a>>;

pub(crate) trait Backend: Send + Sync {
    /// Names the store in messages, without any password.
    fn name(&self) -> &str;

    fn exchange(&self, exchange: Arc<Exchange>) -> Answer<'_, Reply>;

    /// The function's rows in each lane. Counting stops at `most`.
    fn count(&self, function: Arc<str>, most: [u64; 3]) -> Answer<'_, [u64; 3]>;

    /// The function's workers that have neither left nor been declared dead.
    fn workers(&self, function: Arc<str>) -> Answer<'_, Vec<i64>>;

    /// Takes a worker off that list, and its process too if it has no other worker and no claim.
    fn leave(&self, process: i64, worker: i64) -> Answer<'_, ()>;

    /// Tells other processes soon that the function has rows for them, if there is a way to.
    fn announce(&self, _function: &Arc<str>) {}

    fn dead_letters(
        &self,
        function: Arc<str>,
        after: i64,
        most: u32,
    ) -> Answer<'_, Vec<StoredLetter>>;

    /// Removes a dead letter and, with `redrive`, queues it as a new event. False if there is none.
    fn remove_dead_letter(
        &self,
        function: Arc<str>,
        request_id: String,
        redrive: bool,
    ) -> Answer<'_, bool>;

    fn timer_status(&self, timer: &str) -> Answer<'_, Option<String>>;

    fn set_timer_status(&self, timer: &str, status: String) -> Answer<'_, ()>;

    /// Takes out the waiting events that would be lost with the process, if `take` accepts them.
    fn take_volatile(&self, _function: &str, _take: &mut dyn FnMut(&[u8]) -> bool) {}
}
