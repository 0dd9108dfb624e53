//! Ways to write times, to measure them and to wait.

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

/// Waits for something that happens outside the runtime, such as in a server or another process.
///
/// # Panics
///
/// After two minutes, which only turns a hang into a failure.
pub async fn until(condition: impl AsyncFn() -> bool) {
    let wait = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(secs(120), wait).await.expect("it never came");
}

/// Runs `test` on tokio's paused clock, for a property, which cannot be an `async fn`.
///
/// # Panics
///
/// If the runtime cannot start.
pub fn paused<T>(test: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(test)
}
