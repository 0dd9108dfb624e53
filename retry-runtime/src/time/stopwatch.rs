//! The time since a call began.

use super::clock::Clock;
use super::platform::{Instant, RealInstant};
use super::wait::Wait;
use crate::policy::RetryPolicy;
use std::sync::LazyLock;
use std::time::Duration;

/// The start of a call in seven bytes, which fit in the padding of its future where an `Instant`
/// would add sixteen. They count half microseconds, and wrap after a thousand years.
///
/// A blocking call sleeps in real time, so it must not read a paused tokio clock.
#[derive(Clone, Copy)]
pub struct Stopwatch<const ASYNC: bool>([u8; 7]);

impl<const ASYNC: bool> Stopwatch<ASYNC> {
    const STOPPED: [u8; 7] = [0; 7];

    /// Reads the clock only for a policy with a time limit.
    #[inline]
    pub fn start_for(policy: &RetryPolicy) -> Self {
        if policy.max_elapsed.is_some() { Self::start() } else { Self(Self::STOPPED) }
    }

    pub fn start() -> Self {
        let [ticks @ .., _] = Self::ticks().to_le_bytes();
        Self(ticks)
    }

    fn start_ticks(self) -> i64 {
        let mut start = [0; 8];
        start[..7].copy_from_slice(&self.0);
        i64::from_le_bytes(start)
    }

    /// The present time in half microseconds. It is always odd, so that a running stopwatch never
    /// looks stopped.
    #[expect(clippy::cast_possible_truncation, reason = "the count is meant to wrap")]
    fn ticks() -> i64 {
        static ORIGIN: LazyLock<RealInstant> = LazyLock::new(RealInstant::now);
        let origin = *ORIGIN;
        #[allow(clippy::useless_conversion, reason = "on wasm the two clocks are one")]
        let now = if ASYNC { Instant::now().into() } else { RealInstant::now() };
        let micros = match now.checked_duration_since(origin) {
            Some(after) => after.as_micros() as i64,
            // A paused clock can stand before the origin. Both arms round down.
            None => -((origin - now).as_nanos().div_ceil(1000) as i64),
        };
        micros << 1 | 1
    }
}

impl<const ASYNC: bool> Clock for Stopwatch<ASYNC> {
    fn elapsed(&self) -> Duration {
        if self.0 == Self::STOPPED {
            return Duration::ZERO;
        }
        // The shifts drop the eighth byte. A call that moves to a runtime with an earlier clock
        // gets a negative difference, which counts as no time.
        let micros = Self::ticks().wrapping_sub(self.start_ticks()) << 8 >> 9;
        Duration::from_micros(micros.try_into().unwrap_or(0))
    }

    #[inline]
    fn before(&mut self, wait: &Wait) {
        if let Some(skipped) = wait.skipped().filter(|_| self.0 != Self::STOPPED) {
            // The length is capped, because a longer one would make the count wrap.
            let micros = i64::try_from(skipped.as_micros()).unwrap_or(i64::MAX).min(1 << 52);
            let [ticks @ .., _] = self.start_ticks().wrapping_sub(micros << 1).to_le_bytes();
            self.0 = ticks;
        }
    }
}
