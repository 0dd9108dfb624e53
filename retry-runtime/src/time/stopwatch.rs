//! The time since a plain call began.

use super::platform::{Instant, RealInstant};
use super::wait::Wait;
use std::sync::LazyLock;
use std::time::Duration;

/// The start of a call in seven bytes, which fit in the padding of its future. With an `Instant`, a
/// waiting task would take 576 bytes in place of 448.
///
/// The lowest two bits are the flags below. The rest counts microseconds, and wraps after 500 years.
#[derive(Clone, Copy)]
pub(crate) struct Stopwatch([u8; 7]);

const RUNNING: i64 = 1;
/// Blocking code sleeps in real time, so it must not read a paused tokio clock.
const REAL_TIME: i64 = 2;
const FLAG_BITS: u32 = 2;

impl Stopwatch {
    pub(crate) const STOPPED: Self = Self([0; 7]);

    pub(crate) fn start(is_blocking: bool) -> Self {
        let flags = if is_blocking { RUNNING | REAL_TIME } else { RUNNING };
        Self::from_bits(micros(is_blocking) << FLAG_BITS | flags)
    }

    fn from_bits(bits: i64) -> Self {
        let [bytes @ .., _] = bits.to_le_bytes();
        Self(bytes)
    }

    fn bits(self) -> i64 {
        let mut bytes = [0; 8];
        bytes[..7].copy_from_slice(&self.0);
        i64::from_le_bytes(bytes)
    }

    pub(crate) fn elapsed(self) -> Duration {
        let bits = self.bits();
        if bits & RUNNING == 0 {
            return Duration::ZERO;
        }
        // The shifts drop the bits that were not stored. A call that moves to a runtime with an
        // earlier clock gets a negative difference, which counts as no time.
        let unstored = 8 + FLAG_BITS;
        let passed = (micros(bits & REAL_TIME != 0) - (bits >> FLAG_BITS)) << unstored >> unstored;
        Duration::from_micros(passed.try_into().unwrap_or(0))
    }

    /// Counts a wait that is about to begin, if a test skips it.
    pub(crate) fn before(&mut self, wait: &Wait) {
        // The length is capped, because a longer one would make the count wrap.
        let skipped = i64::try_from(wait.skipped().as_micros()).unwrap_or(i64::MAX).min(1 << 51);
        *self = Self::from_bits(self.bits() - (skipped << FLAG_BITS));
    }
}

/// The present time, in microseconds from a point that the whole process shares.
#[expect(clippy::cast_possible_truncation, reason = "the count is meant to wrap")]
fn micros(in_real_time: bool) -> i64 {
    static ORIGIN: LazyLock<RealInstant> = LazyLock::new(RealInstant::now);
    let origin = *ORIGIN;
    #[allow(clippy::useless_conversion, reason = "without tokio the two clocks are one")]
    let now = if in_real_time { RealInstant::now() } else { Instant::now().into() };
    match now.checked_duration_since(origin) {
        Some(after) => after.as_micros() as i64,
        // A paused clock can stand before the origin. Both arms round down.
        None => -((origin - now).as_nanos().div_ceil(1000) as i64),
    }
}
