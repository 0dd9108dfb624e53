//! Whether pacing is called for, and whether it helps.
//!
//! A refusal does not prove that the rate is too high. It may concern one tenant, one endpoint or one
//! bad second. But against a limit on the rate, slowing down makes refusals rare and loses nothing.
//! So pacing is a trial, which fails when that is not what happens, and has to be earned anew now and then.

use super::doom::Doom;
use super::meter::Meter;

/// A trial begins when this many more first attempts have been refused than accepted. So a server that
/// refuses under half of them is left alone. Retries may be doomed at any rate, so `evidence` mostly
/// leaves them out.
const FIRST_BAR: f64 = 6.0;
/// Each trial that fails multiplies that number, so that trials in vain cost ever less of the time.
const DOUBT: f64 = 3.0;

/// Even a trial that does not fail has a term, for only that shows a pace to be too low where some calls
/// are refused at any rate. The first is this many seconds, and each is so many times the last.
const FIRST_TERM: f64 = 8.0;
const LONGER: f64 = 4.0;
/// A term also has this many acceptances for each of its seconds, so that its end costs a slow server little.
const TERM_RATE: f64 = 1.25;
/// The next then begins at this suspicion.
const BAR_AFTER_A_TERM: f64 = 4.0;

/// The acceptances between two refusals that a pace is to bring. A longer run adds the rest to the
/// trial's balance, and a shorter one takes off what is missing.
const GOOD_RUN: f64 = 7.0;
/// What a short run counts for if it came at a pace that was meant to be too high.
const WEIGHT_OF_A_TEST: f64 = 0.15;
/// Under this balance the trial fails. That is after six runs of a single acceptance.
const BROKE: f64 = -30.0;
/// Above this balance it works.
const SOUND: f64 = 20.0;
/// The balance is capped, so that a good past does not excuse a bad present for long.
const RICHEST: f64 = 60.0;

/// It also fails if the server accepts under this share of the most that it has. Otherwise a few
/// refusals that have nothing to do with the rate would wear the pace down.
const LOSS: f64 = 0.8;
/// A sound trial may lose more, as when other clients take a larger share.
const LOSS_IF_SOUND: f64 = 0.6;

pub(super) struct Trial {
    pub is_on: bool,
    has_ended: bool,
    /// By how many the refused first attempts have lately outnumbered the accepted ones.
    suspicion: f64,
    /// The suspicion at which it begins.
    bar: f64,
    /// That suspicion, if this one fails.
    next_bar: f64,
    term: f64,
    began: f64,
    accepted: f64,
    balance: f64,
    /// The highest rate that the server has surely accepted in it.
    best: f64,
}

pub(super) enum Ended {
    Failed,
    Expired,
}

impl Trial {
    pub(super) const NEW: Self = Self {
        is_on: false,
        has_ended: false,
        term: FIRST_TERM,
        began: 0.0,
        accepted: 0.0,
        suspicion: 0.0,
        bar: FIRST_BAR,
        next_bar: FIRST_BAR * DOUBT,
        balance: 0.0,
        best: 0.0,
    };

    /// What a result counts for while it does not pace. After a trial the line may hold nothing but
    /// retries. They count then, while some get through.
    pub(super) fn evidence(&self, is_first: bool, doom: &Doom) -> f64 {
        f64::from(is_first || self.has_ended && doom.retries_must_tell())
    }

    pub(super) fn accepted_unpaced(&mut self, evidence: f64) {
        self.suspicion = (self.suspicion - evidence).max(0.0);
    }

    /// Returns whether it is on.
    pub(super) fn refused_unpaced(&mut self, evidence: f64, now: f64) -> bool {
        self.suspicion += evidence;
        if !self.is_on && self.suspicion >= self.bar {
            (self.is_on, self.began, self.accepted) = (true, now, 0.0);
        }
        self.is_on
    }

    pub(super) fn accepted(&mut self) {
        self.accepted += 1.0;
    }

    /// It fails if the other calls only wait behind doomed ones, and ends when its term is over.
    pub(super) fn check(&mut self, doom: &Doom, now: f64) -> Result<(), Ended> {
        self.fail_if(self.is_on && doom.retries_are_doomed())?;
        if !self.is_on || now - self.began < self.term || self.accepted < TERM_RATE * self.term {
            return Ok(());
        }
        (self.is_on, self.has_ended, self.suspicion, self.bar) =
            (false, true, 0.0, BAR_AFTER_A_TERM);
        self.term *= LONGER;
        Err(Ended::Expired)
    }

    /// A refusal has ended a `run` of acceptances. It `is_fair` at a pace that the server has been
    /// seen to take.
    pub(super) fn run_ended(
        &mut self,
        run: f64,
        is_fair: bool,
        meter: &Meter,
    ) -> Result<(), Ended> {
        let weight = if is_fair || run > GOOD_RUN { 1.0 } else { WEIGHT_OF_A_TEST };
        self.balance = (self.balance + weight * (run - GOOD_RUN)).min(RICHEST);
        let is_sound = self.balance > SOUND;
        if is_sound {
            self.next_bar = FIRST_BAR;
        }
        self.best = self.best.max(meter.least_rate());
        let least = self.best * if is_sound { LOSS_IF_SOUND } else { LOSS };
        self.fail_if(self.balance < BROKE || meter.rate().is_some_and(|rate| rate < least))
    }

    fn fail_if(&mut self, is_so: bool) -> Result<(), Ended> {
        if is_so {
            let bar = self.next_bar;
            *self = Self { has_ended: true, bar, next_bar: bar * DOUBT, ..Self::NEW };
            return Err(Ended::Failed);
        }
        Ok(())
    }
}
