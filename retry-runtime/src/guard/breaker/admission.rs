//! What an attempt holds of its breaker, and what the breaker makes of its end.

use super::machine::{SUCCESSES, Ticket};
use super::slow::Watch;
use crate::cold::drop_out_of_line;
use crate::notes::{self, Key, Subject};
use std::mem;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::time::Duration;

/// These two are no periods of a breaker.
const REFUSED: u64 = u64::MAX;
const COUNTED: u64 = u64::MAX - 1;

/// What the end of an attempt says about the server.
#[derive(Clone, Copy)]
pub(crate) enum Health {
    Good,
    /// With the time for which the server has asked to be left alone.
    Bad(Duration),
    Unknown,
}

/// A breaker's answer to one attempt. It does not borrow the breaker, which may be a field of a
/// `&mut self`.
pub struct Admission {
    key: Key,
    /// The ticket's period, with the watch's number in the place of the successes. It is also the
    /// value of the attempt's note, where an inner attempt finds a probe, and writes that it has
    /// been counted in this one's place.
    period: u64,
    /// Boxed, so that an attempt under a closed breaker has little to set up and to drop.
    rare: Option<Box<Rare>>,
}

struct Rare {
    probe: Option<Arc<()>>,
    watch: Option<Watch>,
}

impl Default for Admission {
    #[inline]
    fn default() -> Self {
        Self { key: Key::default(), period: COUNTED, rare: None }
    }
}

impl Admission {
    pub(super) fn new(key: Key, ticket: Option<Ticket>, watch: Option<Watch>) -> Self {
        let Ticket { period, probe } = ticket.unwrap_or(Ticket { period: REFUSED, probe: None });
        let period = period | watch.as_ref().map_or(0, |watch| watch.number.into());
        let rare = (probe.is_some() || watch.is_some()).then(|| Box::new(Rare { probe, watch }));
        Self { key, period, rare }
    }

    #[inline]
    pub(crate) fn is_refused(&self) -> bool {
        self.period == REFUSED
    }

    pub(crate) fn refuse(&mut self) {
        self.period = REFUSED;
    }

    #[inline]
    pub(super) fn is_ordinary(&self) -> bool {
        self.rare.is_none()
    }

    /// Admits an attempt under a closed breaker. The attempt before it has left nothing rare.
    #[inline]
    pub(super) fn admit(&mut self, key: Key, period: u64) {
        (self.key, self.period) = (key, period);
    }

    /// The ticket, unless there is nothing left to count.
    #[cold]
    pub(super) fn take(&mut self) -> Option<(Ticket, Option<Watch>)> {
        let (probe, watch) = self.rare.take().map_or((None, None), |rare| (rare.probe, rare.watch));
        let period = mem::replace(&mut self.period, COUNTED);
        (period < COUNTED).then_some((Ticket { period: period & !SUCCESSES, probe }, watch))
    }

    /// Keeps the attempts around this one from counting too. Blocking code reads its note back only
    /// when it ends, so `excuse` is given the number of each one's watch.
    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "the number is the note's lower half")]
    pub(super) fn stand_for_outer(&self, excuse: impl Fn(u32)) {
        notes::search(self.key, |note| match mem::replace(note, COUNTED) {
            COUNTED => Break(()),
            note => {
                excuse(note as u32);
                Continue(())
            }
        });
    }
}

impl Subject for Admission {
    #[inline]
    fn note(&self) -> (Key, u64) {
        (self.key, self.period)
    }

    fn read_back(&mut self, period: u64) {
        self.period = period;
        if period == COUNTED {
            self.take();
        }
    }
}

/// The usual case is then one inlined test, and no call.
impl Drop for Admission {
    #[inline]
    fn drop(&mut self) {
        if let Some(rare) = self.rare.take() {
            drop_out_of_line(rare);
        }
    }
}
