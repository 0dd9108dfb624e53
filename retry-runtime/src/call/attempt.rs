//! One attempt, as the deadline and the circuit breaker see it.

#![allow(missing_docs, clippy::must_use_candidate, reason = "only `__private` exports this")]

use super::reason::StopReason;
use crate::breaker::CircuitBreaker;
use crate::breaker::machine::Ticket;
use crate::class::ErrorClass;
use std::mem;

/// The step's answer to whether an attempt may run.
#[derive(Default)]
pub struct Attempt {
    /// Why the call stops, whatever its failure is: the attempt was refused, or cut by the deadline.
    pub stop: Option<StopReason>,
    /// Whether the breaker refused the call's first attempt. The breaker has reported why.
    pub is_shed: bool,
    pub(crate) ticket: Ticket,
}

impl Attempt {
    #[inline]
    pub fn is_circuit_open(&self) -> bool {
        self.stop == Some(StopReason::CircuitOpen)
    }

    #[inline]
    pub fn succeeded(&mut self, breaker: Option<&CircuitBreaker>) {
        if let Some(breaker) = breaker {
            breaker.succeeded(&mut self.ticket);
        }
    }

    /// Tells the breaker of a failed attempt. A permanent error or a `routine` value counts as a
    /// success there, because it shows that the server answers.
    pub fn failed(&mut self, breaker: Option<&CircuitBreaker>, class: ErrorClass, routine: bool) {
        if self.stop.is_none() && (routine || class == ErrorClass::Permanent) {
            self.succeeded(breaker);
        } else if let Some(breaker) = breaker {
            breaker.failed(mem::take(&mut self.ticket));
        }
    }
}
