//! Keeps retries from multiplying when a block, a function or a profile is inside itself.
//!
//! An inner call charges each of its retries to the nearest attempt of the same declaration, and
//! takes them back if it succeeds. So they stand if it gives up, and also if it is dropped. That
//! attempt's call adds them to its own count when the attempt fails.

use crate::notes::{self, Key};
use std::ops::ControlFlow;

/// A static whose address stands for a block or a function.
pub struct Declaration(#[expect(dead_code, reason = "gives it an address of its own")] u8);

impl Declaration {
    pub const NEW: Self = Self(0);
}

/// The declarations that a call belongs to. A call has no more than a block and a profile.
pub type Keys = [Key; 2];

/// For each declaration, the retries that inner calls have charged to the running attempt.
pub struct Nest<const N: usize>([(Key, u64); N]);

impl Nest<0> {
    pub(super) const NONE: Self = Self([]);
}

impl<const N: usize> Default for Nest<N> {
    #[inline]
    fn default() -> Self {
        Self([(Key::default(), 0); N])
    }
}

pub trait Nesting: Default {
    const DECLARATIONS: usize;

    fn begin(&mut self, keys: Keys);
    fn around<R>(&mut self, work: impl FnOnce() -> R) -> R;
    fn charged(&self) -> u32;

    /// Tells the outer calls that this one's retries have gone from `before` to `after`.
    #[inline]
    fn charge(keys: Keys, before: u32, after: u32) {
        if Self::DECLARATIONS > 0 && before != after {
            charge(&keys[..Self::DECLARATIONS], before, after);
        }
    }
}

impl<const N: usize> Nesting for Nest<N> {
    const DECLARATIONS: usize = N;

    #[inline]
    fn begin(&mut self, keys: Keys) {
        self.0 = std::array::from_fn(|index| (keys[index], 0));
    }

    #[inline]
    fn around<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let passed_on = PassedOn { before: self.charged(), nest: self };
        match &mut passed_on.nest.0[..] {
            [] => work(),
            [(key, charged)] => notes::with(*key, charged, work),
            [(key, charged), (other, more), ..] => {
                notes::with(*key, charged, || notes::with(*other, more, work))
            }
        }
    }

    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "`charge` keeps it in range")]
    fn charged(&self) -> u32 {
        self.0.iter().fold(0, |most, (_, charged)| most.max(*charged as u32))
    }
}

/// Passes what inner calls have charged during one poll on to the outer calls, also after a panic.
struct PassedOn<'a, const N: usize> {
    nest: &'a mut Nest<N>,
    before: u32,
}

impl<const N: usize> Drop for PassedOn<'_, N> {
    #[inline]
    fn drop(&mut self) {
        if self.nest.charged() != self.before {
            charge(&self.nest.0.map(|(key, _)| key), self.before, self.nest.charged());
        }
    }
}

#[cold]
fn charge(keys: &[Key], before: u32, after: u32) {
    for key in keys {
        notes::search(*key, |charged| {
            *charged =
                (*charged + u64::from(after)).saturating_sub(before.into()).min(u32::MAX.into());
            ControlFlow::Break(())
        });
    }
}
