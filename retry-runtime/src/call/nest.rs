//! Keeps retries from multiplying when a block, a function or a profile is inside itself.
//!
//! An inner call charges each of its retries to the nearest attempt of the same declaration, and
//! takes them back if it succeeds. So they stand if it gives up, and also if it is dropped. That
//! attempt's call adds them to its own count when the attempt fails.

use crate::notes::{self, Key, Subject};
use std::ops::ControlFlow;

/// A static whose address stands for a block or a function.
pub struct Declaration(#[expect(dead_code, reason = "gives it an address of its own")] u8);

impl Declaration {
    pub const NEW: Self = Self(0);
}

/// The declarations that a call belongs to. A call has no more than a block and a profile.
pub type Keys = [Key; 2];

/// The retries that inner calls of one declaration have charged to the running attempt.
#[derive(Clone, Copy, Default)]
struct Charged {
    key: Key,
    retries: u32,
}

impl Subject for Charged {
    #[inline]
    fn note(&self) -> (Key, u64) {
        (self.key, self.retries.into())
    }

    /// The outer attempt is charged too, in case this one's call is dropped.
    fn read_back(&mut self, value: u64) {
        let after = value.try_into().unwrap_or(u32::MAX);
        charge(self.key, std::mem::replace(&mut self.retries, after), after);
    }
}

pub struct Nest<const N: usize>([Charged; N]);

impl Nest<0> {
    pub(super) const NONE: Self = Self([]);
}

impl<const N: usize> Default for Nest<N> {
    #[inline]
    fn default() -> Self {
        Self([Charged::default(); N])
    }
}

pub trait Nesting: Default {
    fn begin(&mut self, keys: Keys);
    fn around<R>(&mut self, work: impl FnOnce() -> R) -> R;
    fn charged(&self) -> u32;

    /// Tells the outer calls that this one's own retries have gone from `before` to `after`.
    fn charge(keys: Keys, before: u32, after: u32);

    /// The same, where the call has taken over what inner calls had charged, or has succeeded.
    fn settle(&self, before: u32, after: u32);
}

#[expect(clippy::inline_always, reason = "as a call it would be most of a note's cost")]
impl<const N: usize> Nesting for Nest<N> {
    #[inline]
    fn begin(&mut self, keys: Keys) {
        self.0 = std::array::from_fn(|index| Charged { key: keys[index], retries: 0 });
    }

    #[inline(always)]
    fn around<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let _notes = match &mut self.0[..] {
            [] => (None, None),
            [only] => (Some(notes::push(only)), None),
            [first, second, ..] => {
                let first = notes::push(first);
                (Some(notes::push(second)), Some(first))
            }
        };
        work()
    }

    #[inline]
    fn charged(&self) -> u32 {
        self.0.iter().fold(0, |most, charged| most.max(charged.retries))
    }

    #[inline]
    fn charge(keys: Keys, before: u32, after: u32) {
        for key in &keys[..N] {
            charge(*key, before, after);
        }
    }

    #[inline]
    fn settle(&self, before: u32, after: u32) {
        for Charged { key, retries } in self.0 {
            charge(key, before.saturating_add(retries), after);
        }
    }
}

#[cold]
fn charge(key: Key, before: u32, after: u32) {
    notes::search(key, |charged| {
        *charged = (*charged + u64::from(after)).saturating_sub(before.into());
        ControlFlow::Break(())
    });
}
