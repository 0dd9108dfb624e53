//! How the host retries its own work: deliveries, reads and checkpoints.

use retry_runtime::RetryPolicy;
use std::time::Duration;

const LONGEST: Duration = Duration::from_secs(60);
const POLICY: RetryPolicy =
    RetryPolicy::exponential_backoff(-1, Duration::from_millis(250), LONGEST);

/// The wait after this many failures in a row. Such work is never given up.
pub(crate) fn after(failures: u32) -> Duration {
    POLICY.delay(failures).unwrap_or(LONGEST)
}
