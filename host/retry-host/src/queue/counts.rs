//! What a queue's waiting events wait for.

use super::Queue;
use super::intake::Intake;
use crate::Error;
use crate::store::Census;
use std::fmt;
use std::sync::Arc;

/// A count that may have stopped early. It is shown as `7`, or as `1000+` if there may be more.
///
/// ```
/// fn exact(count: retry_host::CappedCount) -> Option<u64> {
///     count.is_exact().then_some(count.at_least())
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CappedCount {
    at_least: u64,
    is_exact: bool,
}

impl CappedCount {
    /// The events that were counted.
    #[must_use]
    pub fn at_least(self) -> u64 {
        self.at_least
    }

    /// Whether there are no more than that.
    #[must_use]
    pub fn is_exact(self) -> bool {
        self.is_exact
    }
}

impl fmt::Display for CappedCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{}", self.at_least, if self.is_exact { "" } else { "+" }))
    }
}

/// A queue's waiting events, by their [state](crate::EventState).
///
/// ```
/// fn show(counts: retry_host::WaitingCounts) {
///     println!("{} due, {} delayed, {} retrying", counts.due(), counts.delayed(), counts.retrying());
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitingCounts {
    due: CappedCount,
    delayed: CappedCount,
    retrying: CappedCount,
}

impl WaitingCounts {
    /// A range was read to its end if it gave no more than `most` rows.
    fn new(census: Census, most: u64) -> Self {
        let [ahead, delayed, retrying] = census.ahead;
        let ([put_back, put_back_retrying], [inbox, inbox_delayed]) =
            (census.put_back, census.inbox);
        let capped = |count: u64, longest_range: u64| CappedCount {
            at_least: count.min(most),
            is_exact: count.max(longest_range) <= most,
        };
        // The rest of those ahead are there only because the clock has been set back.
        let due =
            census.due + census.lapsed + (ahead - delayed - retrying) + (inbox - inbox_delayed);
        Self {
            due: capped(due, inbox),
            delayed: capped(delayed + inbox_delayed, ahead.max(inbox)),
            retrying: capped(retrying.max(put_back_retrying), ahead.min(put_back)),
        }
    }

    /// Those that wait only for a worker, or for a pause to end.
    #[must_use]
    pub fn due(&self) -> CappedCount {
        self.due
    }

    /// Those whose delay has not passed.
    #[must_use]
    pub fn delayed(&self) -> CappedCount {
        self.delayed
    }

    /// Those that wait for their next attempt.
    #[must_use]
    pub fn retrying(&self) -> CappedCount {
        self.retrying
    }
}

impl<T> Queue<T> {
    /// Counts the due, delayed and retrying events, each up to `most`. The cost grows with `most`,
    /// and not with the queue. So a count may also stop early behind `most` events of another kind.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let is_behind = queue.count_waiting(1000).await?.due().at_least() == 1000;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn count_waiting(&self, most: u64) -> Result<WaitingCounts, Error> {
        let Intake { function, store, .. } = self.checked()?;
        let census = store.backend.census(Arc::clone(function), most.saturating_add(1)).await?;
        Ok(WaitingCounts::new(census, most))
    }
}
