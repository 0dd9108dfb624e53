//! Shutdown with a grace period, for the invoker, the timer, and the queue and stream triggers.

use crate::Error;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::{CancellationToken, DropGuard};

pub(crate) const DEFAULT_GRACE: Duration = Duration::from_secs(10);

/// A request to stop, shared by its clones.
#[derive(Clone, Debug)]
pub(crate) struct Stop {
    token: CancellationToken,
    /// When the request was first noticed. The grace period runs from then.
    noticed_at: Arc<OnceLock<Instant>>,
    grace: Duration,
}

impl Stop {
    pub(crate) fn new(grace: Duration) -> Self {
        Self { token: CancellationToken::new(), noticed_at: Arc::default(), grace }
    }

    /// A stop that follows this one, and can also be requested by itself.
    pub(crate) fn child(&self) -> Self {
        Self { token: self.token.child_token(), ..Self::new(self.grace) }
    }

    pub(crate) fn request(&self) {
        self.token.cancel();
    }

    pub(crate) fn is_requested(&self) -> bool {
        self.token.is_cancelled()
    }

    pub(crate) fn is_past_grace(&self) -> bool {
        self.is_requested() && self.noticed_at.get_or_init(Instant::now).elapsed() >= self.grace
    }

    /// Waits for the request, and returns how much of the grace period has passed.
    pub(crate) async fn requested(&self) -> Duration {
        self.token.cancelled().await;
        self.noticed_at.get_or_init(Instant::now).elapsed()
    }

    /// The output of `work`, or `None` if a stop is requested first.
    pub(crate) async fn unless_requested<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            _ = self.requested() => None,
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
            let used = self.requested().await;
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
    stop: DropGuard,
    result: watch::Receiver<Option<Result<(), Error>>>,
}

impl Running {
    pub(crate) fn spawn(
        stop: Stop,
        task: impl Future<Output = Result<(), Error>> + Send + 'static,
    ) -> Self {
        let (sender, result) = watch::channel(None);
        tokio::spawn(async move { sender.send_replace(Some(task.await)) });
        Self { stop: stop.token.drop_guard(), result }
    }

    pub(crate) async fn ended(&self) -> Result<(), Error> {
        let mut result = self.result.clone();
        let ended = result.wait_for(Option::is_some).await;
        ended.ok().and_then(|result| result.clone()).unwrap_or_else(|| Err(Error::shut_down()))
    }

    pub(crate) async fn shutdown(&self) -> Result<(), Error> {
        self.stop.token().cancel();
        self.ended().await
    }
}
