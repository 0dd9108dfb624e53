//! Slows the intake: of the handler while it reports throttles, and of the queue as it fills.

use super::worker::Load;
use std::time::Duration;
use tokio::time::Instant;

const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// How many attempts may run. A throttle halves it, and any other result adds one back.
pub(super) struct Window {
    size: usize,
    most: usize,
    closed_until: Instant,
}

impl Window {
    pub(super) fn new(most: usize) -> Self {
        Self { size: most, most, closed_until: Instant::now() }
    }

    pub(super) fn note(&mut self, load: Load) {
        match load {
            Load::Unknown => {}
            Load::Coping => self.size = self.size.saturating_add(1).min(self.most),
            // The pause never outlasts the event's own wait, so a lone event keeps its timeline.
            Load::Throttled(wait) if self.size == 1 => {
                self.closed_until = Instant::now() + wait.min(LONGEST_PAUSE);
            }
            Load::Throttled(_) => self.size /= 2,
        }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn opens_in(&self) -> Duration {
        self.closed_until - Instant::now()
    }
}

/// How long `invoke` holds a producer back: nothing up to half the capacity, then more and more.
/// A full queue refuses at once.
pub(super) fn backpressure(backlog: u64, capacity: u64) -> Duration {
    let half = capacity.div_ceil(2);
    if backlog <= half || backlog >= capacity {
        return Duration::ZERO;
    }
    let percent = u128::from(backlog - half) * 100 / u128::from(half);
    LONGEST_PAUSE / 100 * u32::try_from(percent).unwrap_or(100)
}
