//! Shutdown with a grace period, for the invoker, the timer, and the queue and stream triggers.

use crate::Error;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

pub(crate) const DEFAULT_GRACE: Duration = Duration::from_secs(10);

/// A request to stop, shared by its clones.
#[derive(Clone, Debug)]
pub(crate) struct Stop {
    requested_at: watch::Sender<Option<Instant>>,
    grace: Duration,
}

impl Stop {
    pub(crate) fn new(grace: Duration) -> Self {
        Self { requested_at: watch::Sender::new(None), grace }
    }

    pub(crate) fn request(&self) {
        self.requested_at.send_modify(|at| _ = at.get_or_insert_with(Instant::now));
    }

    pub(crate) fn is_requested(&self) -> bool {
        self.requested_at.borrow().is_some()
    }

    pub(crate) fn is_past_grace(&self) -> bool {
        self.requested_at.borrow().is_some_and(|at| at.elapsed() >= self.grace)
    }

    pub(crate) async fn requested(&self) {
        // This cannot fail while `self` holds a sender.
        let _ = self.requested_at.subscribe().wait_for(Option::is_some).await;
    }

    /// The output of `work`, or `None` if a stop is requested first.
    pub(crate) async fn unless_requested<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.requested() => None,
            output = work => Some(output),
        }
    }

    /// The output of `work`, or `None` if it had to be dropped `extra` after the grace period.
    pub(crate) async fn within_grace<T>(
        &self,
        extra: Duration,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let over = async {
            self.requested().await;
            let used = self.requested_at.borrow().map_or(Duration::ZERO, |at| at.elapsed());
            sleep(self.grace.saturating_add(extra).saturating_sub(used)).await;
        };
        tokio::select! {
            biased;
            output = work => Some(output),
            () = over => None,
        }
    }
}

/// A background task. Dropping this asks it to stop.
#[derive(Debug)]
pub(crate) struct Running {
    stop: Stop,
    result: watch::Receiver<Option<Result<(), Error>>>,
}

impl Running {
    pub(crate) fn spawn(
        stop: Stop,
        task: impl Future<Output = Result<(), Error>> + Send + 'static,
    ) -> Self {
        let (sender, result) = watch::channel(None);
        tokio::spawn(async move { sender.send_replace(Some(task.await)) });
        Self { stop, result }
    }

    pub(crate) async fn ended(&self) -> Result<(), Error> {
        let mut result = self.result.clone();
        let ended = result.wait_for(Option::is_some).await;
        ended.ok().and_then(|result| result.clone()).unwrap_or_else(|| Err(Error::shut_down()))
    }

    pub(crate) async fn shutdown(&self) -> Result<(), Error> {
        self.stop.request();
        self.ended().await
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop.request();
    }
}
