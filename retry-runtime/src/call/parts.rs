//! The parts that a call may use. `()` stands for one that it does not: that has no size, and the
//! code for it is compiled away.

use crate::breaker::machine::Ticket;
use crate::wait::clock::Clock;
use crate::wait::timeout::TimeLimit;
use std::marker::PhantomData;

/// The types of a call's parts, which generated code lists in `Using`.
pub trait Parts {
    type Clock: Clock;
    type Limit: TimeLimit;
    type Breaker: Part<Ticket>;
    const CATCHES_PANICS: bool;
}

pub struct Using<C = (), T = (), B = (), const CATCHES_PANICS: bool = false>(
    PhantomData<(C, T, B)>,
);

impl<C: Clock, T: TimeLimit, B: Part<Ticket>, const P: bool> Parts for Using<C, T, B, P> {
    type Clock = C;
    type Limit = T;
    type Breaker = B;
    const CATCHES_PANICS: bool = P;
}

pub trait Part<T>: Default {
    #[inline]
    fn get(&mut self) -> Option<&mut T> {
        None
    }
}

impl<T> Part<T> for () {}

impl Part<Ticket> for Ticket {
    #[inline]
    fn get(&mut self) -> Option<&mut Ticket> {
        Some(self)
    }
}
