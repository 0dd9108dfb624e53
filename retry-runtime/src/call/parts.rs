//! The parts that a call may use. `()` stands for one that it does not: that has no size, and the
//! code for it is compiled away.

#![expect(clippy::inline_always, reason = "as calls these would be most of a note's cost")]

use super::nest::{Nest, Nesting};
use crate::guard::breaker::admission::Admission;
use crate::guard::limiter::permit::Permit;
use crate::notes;
use crate::time::clock::Clock;
use crate::time::timeout::TimeLimit;
use std::marker::PhantomData;

/// The types of a call's parts, which generated code lists in `Using`.
pub trait Parts {
    type Clock: Clock;
    type Limit: TimeLimit;
    type Breaker: Part<Admission>;
    type Limiter: Part<Permit>;
    type Nest: Nesting;
    const CATCHES_PANICS: bool;
}

pub struct Using<
    C = (),
    T = (),
    B = (),
    L = (),
    const DECLARATIONS: usize = 0,
    const CATCHES_PANICS: bool = false,
>(PhantomData<(C, T, B, L)>);

impl<C: Clock, T: TimeLimit, B: Part<Admission>, L: Part<Permit>, const N: usize, const P: bool>
    Parts for Using<C, T, B, L, N, P>
{
    type Clock = C;
    type Limit = T;
    type Breaker = B;
    type Limiter = L;
    type Nest = Nest<N>;
    const CATCHES_PANICS: bool = P;
}

pub trait Part<T>: Default {
    #[inline]
    fn get(&mut self) -> Option<&mut T> {
        None
    }

    /// Runs `work` so that the calls in it see this part.
    #[inline(always)]
    fn around<R>(&mut self, work: impl FnOnce() -> R) -> R {
        work()
    }
}

impl<T> Part<T> for () {}

impl Part<Self> for Admission {
    #[inline]
    fn get(&mut self) -> Option<&mut Self> {
        Some(self)
    }

    #[inline(always)]
    fn around<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let _note = notes::push(self);
        work()
    }
}

impl Part<Self> for Permit {
    #[inline]
    fn get(&mut self) -> Option<&mut Self> {
        Some(self)
    }

    #[inline(always)]
    fn around<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let _note = self.note();
        work()
    }
}
