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
use crate::scope::frame::{Heard, Key};
use crate::scope::held_back;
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
    /// It stands in for that one, once the attempt has had to wait.
    pub unwatched: Option<limiter::Unwatched>,
}

impl Permits {
    /// The attempt no longer runs, though the guards have not heard how it has ended.
    pub(crate) fn leave_seat(&mut self) {
        self.unwatched = None;
        if let Some(permit) = &mut self.limiter {
            permit.leave();
        }
    }

    /// Whether they own nothing that would have to be given up.
    #[inline]
    pub(crate) fn are_ordinary(&self) -> bool {
        self.limiter.is_none() && self.breaker.as_ref().is_none_or(breaker::Permit::is_ordinary)
    }
}

/// What the end of an attempt that did not succeed says about the server.
pub(crate) struct Outcome<'a> {
    pub health: Health,
    pub refusal: Option<limiter::Refusal>,
    /// Whether it was its call's first attempt.
    pub is_first: bool,
    /// The time since its call began, or zero if that reads no clock.
    pub call_age: Duration,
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
            && self.limiter.is_none_or(Limiter::is_at_rest)
            && self.budget.is_none_or(RetryBudget::is_full)
    }

    /// `was_instant` is true of an async call that has never waited, as one that a cache answers.
    pub(crate) fn succeeded(
        self,
        permits: &mut Permits,
        heard: &Heard,
        was_instant: bool,
        call_age: impl FnOnce() -> Duration,
    ) {
        if !was_instant {
            self.tell_of_work();
        }
        if let Some(breaker) = self.breaker
            && let Some(permit) = permits.breaker.take()
        {
            breaker.succeeded(permit, heard, was_instant);
        }
        // A cache that answers an inner call shows nothing of the server.
        if let Some(limiter) = self.limiter.filter(|it| !(was_instant && it.is_around())) {
            limiter.succeeded(permits.limiter.take().as_deref(), heard, call_age());
        }
        if let Some(budget) = self.budget {
            budget.refill();
        }
    }

    /// Returns whether the failure is the limiter's business. It is then none for the breaker.
    pub(crate) fn failed(self, permits: Permits, heard: &Heard, outcome: &Outcome<'_>) -> bool {
        drop(permits.unwatched);
        if !matches!(outcome.refusal, Some(limiter::Refusal::Throttled(_)))
            && heard.held_back.is_none()
        {
            self.tell_of_work();
        }
        let (permit, mut is_limiters) = (permits.limiter, false);
        match (self.limiter, outcome.refusal, outcome.health) {
            (None, ..) => {}
            (Some(limiter), Some(refusal), _) => {
                let Outcome { is_first, call_age, .. } = *outcome;
                let news = limiter::Rebuff {
                    refusal,
                    is_first,
                    call_age,
                    has_breaker: self.breaker.is_some(),
                };
                is_limiters = limiter.refused(permit.as_deref(), heard, news);
            }
            (Some(limiter), None, Health::Good) => {
                limiter.succeeded(permit.as_deref(), heard, outcome.call_age);
            }
            (Some(limiter), None, _) => limiter.failed(permit.as_deref(), heard),
        }
        let health = if is_limiters { Health::Unknown } else { outcome.health };
        if let (Some(breaker), Some(permit)) = (self.breaker, permits.breaker) {
            breaker.ended(permit, heard, health, Some(outcome.error));
        }
        is_limiters
    }

    fn tell_of_work(self) {
        held_back::tell_of_work([self.breaker.map(Key::of), self.limiter.map(Key::of)]);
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
