//! The guards that many calls share. Each admits an attempt, and hears how it ended.
//!
//! A guard's leave to run is a `Permit`. A permit does not borrow its guard, so an attempt may change
//! the value that the guard is a field of.

#![allow(missing_docs, reason = "only `__private` exports the items without docs")]

pub(crate) mod breaker;
pub(crate) mod budget;
pub(crate) mod limiter;

use crate::report::name::ProfileName;
use crate::report::text::Text;
use crate::scope::frame::Heard;
use breaker::state::CircuitState;
use breaker::{CircuitBreaker, Health};
use budget::RetryBudget;
use limiter::Limiter;
use std::time::Duration;

/// The guards of one call. A call is given them anew at each step, and so borrows nothing in between.
#[derive(Clone, Copy)]
#[must_use]
pub struct Guards<'a> {
    pub(crate) budget: Option<&'a RetryBudget>,
    pub(crate) breaker: Option<&'a CircuitBreaker>,
    pub(crate) limiter: Option<&'a Limiter>,
    /// The profile that they come from.
    pub(crate) profile: Option<&'a ProfileName>,
}

/// What one attempt holds of its guards. Dropping a permit gives it up.
#[derive(Default)]
pub(crate) struct Permits {
    pub breaker: Option<breaker::Permit>,
    /// An idle limiter gives none.
    pub limiter: Option<Box<limiter::Permit>>,
}

impl Permits {
    /// Whether they own nothing that would have to be given up.
    #[inline]
    pub(crate) fn are_ordinary(&self) -> bool {
        self.limiter.is_none() && self.breaker.as_ref().is_none_or(breaker::Permit::is_ordinary)
    }
}

/// What the end of an attempt that did not succeed says about the server.
pub(crate) struct Outcome<'a> {
    pub health: Health,
    /// If it was a throttle, the server's hint or else zero.
    pub throttle: Option<Duration>,
    pub error: Text<'a>,
}

impl<'a> Guards<'a> {
    pub const NONE: Self = Self { budget: None, breaker: None, limiter: None, profile: None };

    #[inline]
    pub fn budget(self, budget: &'a RetryBudget) -> Self {
        Self { budget: Some(budget), ..self }
    }

    #[inline]
    pub fn breaker(self, breaker: &'a CircuitBreaker) -> Self {
        Self { breaker: Some(breaker), ..self }
    }

    #[inline]
    pub fn limiter(self, limiter: &'a Limiter) -> Self {
        Self { limiter: Some(limiter), ..self }
    }

    pub(crate) fn is_open(self) -> bool {
        self.breaker.is_some_and(|breaker| breaker.state() == CircuitState::Open)
    }

    /// Whether a success would be no news to any of them. They are then only read, so threads do not
    /// slow each other.
    #[inline(always)]
    #[expect(
        clippy::inline_always,
        reason = "the tests for the guards that a call lacks then fall away"
    )]
    pub(crate) fn are_at_rest(self) -> bool {
        self.breaker.is_none_or(CircuitBreaker::is_spotless)
            && self.limiter.is_none_or(Limiter::is_idle)
            && self.budget.is_none_or(RetryBudget::is_full)
    }

    /// `was_instant` is true of an async call that has never waited, as one that a cache answers.
    pub(crate) fn succeeded(self, permits: &mut Permits, heard: &Heard, was_instant: bool) {
        if let Some(breaker) = self.breaker
            && let Some(permit) = permits.breaker.take()
        {
            breaker.succeeded(permit, heard, was_instant);
        }
        if let Some(limiter) = self.limiter {
            limiter.succeeded(permits.limiter.take(), heard);
        }
        if let Some(budget) = self.budget {
            budget.refill();
        }
    }

    /// Beside a limiter, a throttle is the limiter's business, and no failure for the breaker.
    pub(crate) fn failed(self, permits: Permits, heard: &Heard, outcome: &Outcome<'_>) {
        let mut health = outcome.health;
        match (self.limiter, outcome.throttle, health) {
            (Some(limiter), Some(hint), _) => {
                limiter.throttled(permits.limiter.as_deref(), heard, hint);
                health = Health::Unknown;
            }
            (Some(limiter), None, Health::Good) => limiter.succeeded(permits.limiter, heard),
            _ => {}
        }
        if let (Some(breaker), Some(permit)) = (self.breaker, permits.breaker) {
            breaker.ended(permit, heard, health, Some(outcome.error));
        }
    }

    /// An attempt did not run, because the breaker was open or because no time was left.
    pub(crate) fn refused(self, permits: Permits, by_breaker: bool, error: Text<'_>) {
        if let Some(permit) = permits.limiter {
            permit.give_back_turn();
        }
        match self.breaker {
            Some(breaker) if by_breaker => breaker.refused(error),
            // The outer attempts fail for want of time too, which says nothing about the server.
            Some(breaker) => breaker.answer_for_outer(),
            None => {}
        }
    }
}
