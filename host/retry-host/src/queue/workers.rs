//! A queue's living workers.

use super::Queue;
use super::intake::Intake;
use crate::Error;
use crate::store::WorkerRow;
use std::sync::Arc;
use std::time::Duration;

/// A living [`Invoker`](crate::Invoker), in any process.
///
/// ```
/// fn show(worker: &retry_host::QueueWorker) {
///     println!("{:x} was heard {:?} ago", worker.id(), worker.silent_for());
///     println!("{} at once, for {:?}, with {}", worker.concurrency(), worker.timeout(), worker.policy());
///     println!("destinations: {}, {}", worker.has_on_success(), worker.has_on_failure());
/// }
/// ```
#[derive(Clone, Debug)]
pub struct QueueWorker(WorkerRow);

impl QueueWorker {
    /// A number that it keeps for as long as it lives.
    #[must_use]
    pub fn id(&self) -> u64 {
        self.0.id.unsigned_abs()
    }

    /// The time since its process's last heartbeat. On the memory store it is zero.
    #[must_use]
    pub fn silent_for(&self) -> Duration {
        self.0.silent_for
    }

    /// How many events it runs at once. With 0 it runs none.
    #[must_use]
    pub fn concurrency(&self) -> u64 {
        self.0.concurrency
    }

    /// Its limit on one attempt.
    #[must_use]
    pub fn timeout(&self) -> Duration {
        self.0.timeout
    }

    /// Its retry policy, in words.
    #[must_use]
    pub fn policy(&self) -> &str {
        &self.0.policy
    }

    /// Whether it delivers the records of successes.
    #[must_use]
    pub fn has_on_success(&self) -> bool {
        self.0.on_success
    }

    /// Whether it delivers the records of failures.
    #[must_use]
    pub fn has_on_failure(&self) -> bool {
        self.0.on_failure
    }
}

impl<T> Queue<T> {
    /// The workers that have not shut down, and whose process has sent a heartbeat in the last ten
    /// seconds.
    ///
    /// ```
    /// # async fn run(queue: retry_host::Queue<u32>) -> Result<(), retry_host::Error> {
    /// let is_served = queue.workers().await?.iter().any(|worker| worker.concurrency() > 0);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store failed.
    pub async fn workers(&self) -> Result<Vec<QueueWorker>, Error> {
        let Intake { function, store, .. } = self.checked()?;
        let mut workers = store.backend.workers(Arc::clone(function)).await?;
        workers.sort_unstable_by_key(|worker| worker.id);
        Ok(workers.into_iter().map(QueueWorker).collect())
    }
}
