//! Short ways to write times.

use std::time::Duration;
use tokio::time::Instant;

/// Whole seconds.
#[must_use]
pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// The future's output, and the time that it took on tokio's clock.
pub async fn timed<T>(future: impl Future<Output = T>) -> (T, Duration) {
    let start = Instant::now();
    (future.await, start.elapsed())
}
