//! When a timer's or a stream's handler runs again because a breaker or a limiter has held it back.
//!
//! Such a handler makes its own retries, but an open breaker ends them at once. Without this, a stream
//! would give up one batch after another as fast as it can read them.

use crate::runtime_private::HeldBack;
use std::time::Duration;

const SHORTEST: Duration = Duration::from_secs(1);
/// A wait grows to this, unless the guard asks for more.
const LONGEST: Duration = Duration::from_secs(60);

/// The runs so far that have done work under a guard, and were then held back by it.
#[derive(Default)]
pub(crate) struct Reruns(u32);

impl Reruns {
    /// The wait before the next run, or `None` if the failure stands.
    ///
    /// A run that has got nothing past that guard is free. Any other uses one of the retries that its call had left,
    /// so a batch that opens the breaker by itself cannot stall its partition.
    pub(crate) fn next(&mut self, held_back: HeldBack) -> Option<Duration> {
        let wait = held_back.wait().max(SHORTEST);
        if !held_back.follows_work && !held_back.has_own_error {
            return Some(wait);
        } else if self.0 >= held_back.retries_left {
            return None;
        }
        let doubled = wait.saturating_mul(2u32.saturating_pow(self.0));
        self.0 += 1;
        Some(doubled.min(LONGEST).max(wait))
    }
}
