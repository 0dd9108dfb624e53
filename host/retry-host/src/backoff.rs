//! How the host retries its own work: deliveries, reads and checkpoints.

use crate::stop::Stop;
use retry_runtime::RetryPolicy;
use std::time::Duration;

const LONGEST: Duration = Duration::from_secs(60);
const POLICY: RetryPolicy =
    RetryPolicy::exponential_backoff(-1, Duration::from_millis(250), LONGEST);

/// The wait after this many failures in a row. Such work is never given up.
pub(crate) fn after(failures: u32) -> Duration {
    POLICY.delay(failures).unwrap_or(LONGEST)
}

/// Counts the failures in a row of one piece of such work.
#[derive(Default)]
pub(crate) struct Failures(u32);

impl Failures {
    /// Counts one more, and returns the wait after it.
    pub(crate) fn add(&mut self) -> Duration {
        self.0 = self.0.saturating_add(1);
        after(self.0)
    }

    /// Counts one more failure, and sleeps for its wait. Returns `None` if a stop comes first.
    pub(crate) async fn wait(&mut self, stop: &Stop) -> Option<()> {
        stop.unless_requested(tokio::time::sleep(self.add())).await
    }
}
