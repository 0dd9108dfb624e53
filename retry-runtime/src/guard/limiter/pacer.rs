//! Learns when a server would accept the next attempt. It is told the time, in seconds, and does no I/O.
//!
//! ```text
//!        a trial begins              six refusals in a row
//! Free ----------------> Paced ---------------------------> Silent
//!  ^                     |  ^ |                               |
//!  '--the trial ends-----'  | '--a lull--> Opening <----------'
//!                           '--a refusal------'     two acceptances in a row
//! ```
//!
//! `trial` says whether to pace at all, `meter` what the server accepts, and `pace` how much more to try.

#[cfg(test)]
pub(super) mod tests;

use super::crowd::Crowd;
use super::doom::Doom;
use super::known::{Now, ROUNDING};
use super::meter::Meter;
use super::pace::Pace;
use super::results::{Fate, Results, Ticket};
use super::trial::{Ended, Trial};

/// After this many refusals in a row the server is silent: it gets only probes.
const SILENT: u32 = 6;
/// The time between two probes is this share of the silence so far, which is what waiting can lose.
const PROBE_SHARE: f64 = 0.05;
const LONGEST_PROBE_GAP: f64 = 2.0;
/// Under a hint it doubles until it is this share of the hint, or this time. A hint may be wrong, or
/// meant for one tenant.
const HINT_SHARE: f64 = 0.25;
const LONGEST_HINT_GAP: f64 = 5.0;
/// `Retry-After` is rounded up to whole seconds, so this much of a hint says nothing.
const HINT_ROUNDING: f64 = 1.0;
/// A refused attempt has used nothing up, so the next follows after this share of the usual gap.
const AFTER_A_REFUSAL: f64 = 0.35;
/// While attempts go by the crowd, one more tries to join it after this many gaps without a turn.
const BESIDE_THE_CROWD: f64 = 2.0;

/// While it opens, each turn adds this many attempts a second. That reaches a thousand in about a
/// second, and spares the server a whole line at once.
const RAMP: f64 = 5.0;
/// It stops being careful after this many more acceptances in a row than the pace brings in the time of
/// a refusal.
const CLEAR_RUN: f64 = 12.0;
/// Nobody has wanted a turn for this long and for this many gaps. The server may have saved up for a burst.
const LULL: f64 = 2.0;
const LULL_GAPS: f64 = 2.0;
/// Up to this multiple of the measured rate, a refusal counts fully against the trial.
const FAIR: f64 = 1.1;
/// A breaker judges this many attempts.
const WITNESSES: u32 = 100;
/// It forgets everything when there has been no refusal for this long and for this many gaps.
const CALM: f64 = 60.0;
const CALM_GAPS: f64 = 32.0;

#[expect(clippy::struct_excessive_bools, reason = "they are facts, which come in any combination")]
pub(super) struct Pacer {
    results: Results,
    trial: Trial,
    doom: Doom,
    meter: Meter,
    crowd: Crowd,
    pace: Pace,
    /// While it is free or opening, the attempts a second that it allows on top of the pace.
    opening: Option<f64>,
    /// What each turn adds to that, or would if it opened now.
    ramp: f64,
    /// The first ticket since it last opened or closed. Earlier ones say nothing of what it does now.
    first_ticket: u64,

    last_turn: f64,
    /// Whether that turn was wanted as soon as it was due. The pace rises only then.
    was_wanted: bool,
    was_refused: bool,
    /// Whether turns come from the crowd, and no attempt beyond it has been accepted since.
    is_by_crowd: bool,
    /// Turns that anyone may take at once.
    spare: u32,
    /// Those that it has given for a breaker's sake since the last acceptance.
    witnesses: u32,

    good_run: f64,
    bad_run: u32,
    /// Whether the latest result has ended a silence. One more acceptance shows that the server is back.
    may_be_back: bool,
    last_accepted: f64,
    /// The latest hint, and when it ends.
    hint: f64,
    hint_end: f64,
    /// The refusals of attempts without a ticket that the trial has not been told of. Such attempts began
    /// before the others, so their successes make up only for these.
    early_refusals: f64,
    /// The latest end of any refusal's hint. Without one it is idle.
    calm_from: Option<f64>,
}

/// What is known of a refusal.
#[derive(Clone, Copy)]
pub(super) struct Refused {
    /// An attempt that began while the limiter was idle has none.
    pub ticket: Option<Ticket>,
    pub is_first: bool,
    pub hint: f64,
    /// The other attempts without a ticket that still run.
    pub unheard: usize,
}

/// The turns.
impl Pacer {
    pub(super) fn new() -> Self {
        Self {
            results: Results::default(),
            trial: Trial::NEW,
            doom: Doom::default(),
            meter: Meter::default(),
            crowd: Crowd::default(),
            pace: Pace::new(None, f64::MIN),
            opening: Some(f64::INFINITY),
            ramp: RAMP,
            first_ticket: 0,
            last_turn: f64::MIN,
            was_wanted: false,
            was_refused: false,
            is_by_crowd: false,
            spare: 0,
            witnesses: 0,
            good_run: 0.0,
            bad_run: 0,
            may_be_back: false,
            last_accepted: f64::MIN,
            hint: 0.0,
            hint_end: f64::MIN,
            early_refusals: 0.0,
            calm_from: None,
        }
    }

    /// Whether it has seen no refusal lately, and so needs to hear of no success.
    pub(super) fn is_idle(&self) -> bool {
        self.calm_from.is_none()
    }

    /// The attempts that may begin in a second, while it paces them.
    pub(super) fn rate(&self) -> Option<f64> {
        let steady = self.pace.rate.filter(|_| self.is_steady() && self.opening.is_none());
        self.trial.is_on.then(|| steady.unwrap_or_else(|| self.gap().recip()))
    }

    /// The time between two turns at the pace, or zero while there is none.
    pub(super) fn usual_gap(&self) -> f64 {
        self.pace.gap()
    }

    /// Whether it has a pace, and the server accepts attempts.
    pub(super) fn is_steady(&self) -> bool {
        self.pace.rate.is_some() && !self.is_silent()
    }

    fn is_silent(&self) -> bool {
        self.opening.is_none() && self.bad_run >= SILENT
    }

    /// The time from the last turn to the next.
    fn gap(&self) -> f64 {
        let silence = (self.last_turn - self.last_accepted).max(self.results.lag());
        let (usual, probe) = (self.pace.gap(), (PROBE_SHARE * silence).min(LONGEST_PROBE_GAP));
        match (self.opening, self.pace.rate) {
            (Some(extra), rate) => (rate.unwrap_or(0.0) + extra).recip(),
            _ if self.is_silent() => {
                let hinted =
                    (HINT_SHARE * (self.hint - HINT_ROUNDING)).min(LONGEST_HINT_GAP).min(silence);
                probe.max(AFTER_A_REFUSAL * usual).max(hinted.min(self.hint_end - self.last_turn))
            }
            (_, None) => probe,
            _ if self.is_by_crowd => BESIDE_THE_CROWD * usual,
            _ if self.was_refused => AFTER_A_REFUSAL * usual,
            _ => usual,
        }
    }

    /// It comes no later than `longest_gap` after the last.
    pub(super) fn next_turn(&self, running: usize, longest_gap: f64) -> f64 {
        let is_now = self.spare > 0 || self.crowd.has_room(running);
        if is_now { f64::MIN } else { self.last_turn + self.gap().min(longest_gap) }
    }

    /// When it will know more, and that turn may move, though no attempt ends.
    pub(super) fn next_news(&self) -> f64 {
        self.results.next_news()
    }

    pub(super) fn take_turn(&mut self, now: Now, running: usize, is_first: bool) -> Ticket {
        let gap = self.gap();
        let due = self.last_turn + gap;
        // Calls that wait out a hint do want their turns.
        if now.time - due.max(self.hint_end) > LULL.max(LULL_GAPS * gap.max(self.pace.gap())) {
            self.meter.doubt();
            self.ramp = RAMP;
            if self.opening.is_none() && !self.is_silent() {
                self.open(RAMP);
            }
        }
        if due <= now.time + ROUNDING {
            self.last_turn = now.counted_as(due);
        } else if self.spare > 0 {
            self.spare -= 1;
        } else {
            (self.last_turn, self.is_by_crowd) = (now.time, self.crowd.has_room(running));
        }
        (self.was_wanted, self.was_refused) = (now.time - due < gap.max(now.slack), false);
        if let Some(extra) = self.opening.as_mut().filter(|_| self.was_wanted) {
            *extra += self.ramp;
        }
        self.results.sent(now.time, running, is_first, self.is_fair())
    }

    /// Whether it goes no faster than the server has been seen to accept.
    fn is_fair(&self) -> bool {
        let is_usual = self.opening.is_none() && !self.is_silent() && !self.may_be_back;
        let rates = self.pace.rate.zip(self.meter.rate());
        is_usual && !self.is_by_crowd && rates.is_some_and(|(pace, seen)| pace <= FAIR * seen)
    }

    pub(super) fn give_back_turn(&mut self, ticket: Ticket) {
        self.results.settle(ticket, Fate::NotSent);
        self.spare = self.spare.saturating_add(1);
    }

    pub(super) fn charge_turn(&mut self, now: f64) {
        self.last_turn = (self.last_turn + self.gap()).max(now);
    }

    /// Lets two attempts go in place of a refused one, so that the line soon drains.
    pub(super) fn let_go(&mut self) {
        self.spare = self.spare.saturating_add(2);
    }

    /// `let_go`, but only for as many as it takes to convince a breaker.
    pub(super) fn let_some_go(&mut self) {
        if self.witnesses < WITNESSES {
            self.witnesses += 2;
            self.let_go();
        }
    }

    /// A pace above a known limit could never be tried.
    pub(super) fn keep_under(&mut self, max_rate: f64) {
        self.pace.rate = self.pace.rate.map(|rate| rate.min(max_rate));
    }
}

/// The results.
impl Pacer {
    pub(super) fn succeeded(&mut self, ticket: Option<Ticket>) {
        match ticket {
            Some(ticket) => _ = self.results.settle(ticket, Fate::Accepted),
            None => (self.bad_run, self.early_refusals) = (0, (self.early_refusals - 1.0).max(0.0)),
        }
    }

    #[expect(clippy::cast_precision_loss, reason = "not that many attempts run")]
    pub(super) fn refused(&mut self, refused: Refused, now: f64) {
        (self.hint, self.hint_end) = (refused.hint, now + refused.hint);
        self.calm_from = Some(self.calm_from.unwrap_or(now).max(self.hint_end));
        match refused.ticket {
            Some(ticket) => {
                self.results.refusal_took(now - ticket.sent_at);
                if !self.results.settle(ticket, Fate::Refused) {
                    self.meter.take_back();
                    // Late refusals come without the acceptances between them, so they begin no trial.
                    if self.trial.is_on {
                        self.take_in(ticket, Fate::Refused, now);
                    }
                }
            }
            // Nobody knows when it was sent, so it can only begin a trial.
            None if !self.trial.is_on && refused.is_first => {
                // The attempts that still run may turn out accepted, and make up for as many.
                let early = self.early_refusals + 1.0;
                self.early_refusals = early.min(refused.unheard as f64);
                self.refused_while_open(true, early - self.early_refusals, now, now);
            }
            None => {}
        }
    }

    /// Takes in the results that are known by now.
    pub(super) fn advance(&mut self, now: f64) {
        while let Some((ticket, fate)) = self.results.next(now) {
            self.take_in(ticket, fate, now);
        }
        if self.calm_from.is_some_and(|then| now - then >= CALM.max(CALM_GAPS * self.pace.gap())) {
            *self = Self { results: std::mem::take(&mut self.results), ..Self::new() };
        }
    }

    fn take_in(&mut self, ticket: Ticket, fate: Fate, now: f64) {
        let verdict = match fate {
            _ if self.is_idle() => Ok(()),
            Fate::Accepted => {
                self.on_acceptance(ticket);
                Ok(())
            }
            Fate::Refused => self.on_refusal(ticket, now),
            Fate::NotSent => Ok(()),
        };
        let verdict = verdict.and_then(|()| self.trial.check(&self.doom, now));
        if let Err(Ended::Failed) = verdict {
            (self.meter, self.crowd) = Default::default();
        }
        if verdict.is_err() {
            self.meter.doubt();
            self.open(self.careful_ramp());
        }
    }

    fn on_acceptance(&mut self, ticket: Ticket) {
        let silence = ticket.sent_at - self.last_accepted;
        self.last_accepted = self.last_accepted.max(ticket.sent_at);
        self.meter.accepted();
        self.doom.accepted(ticket.is_first);
        (self.good_run, self.witnesses) = (self.good_run + 1.0, 0);
        if self.opening.is_some() {
            self.bad_run = 0;
            if self.good_run > CLEAR_RUN + self.pace.rate.unwrap_or(0.0) * self.results.lag() {
                self.ramp = RAMP;
            }
            self.trial.accepted_unpaced(self.trial.evidence(ticket.is_first, &self.doom));
            return;
        }
        if ticket.number < self.first_ticket {
            self.bad_run = 0;
            return;
        }
        self.trial.accepted();
        if self.may_be_back {
            self.open(self.ramp);
            return;
        }
        self.may_be_back = !self.is_steady();
        let was_a_hiccup = self.pace.rate.is_some() && silence < self.results.lag();
        self.ramp = if was_a_hiccup { self.careful_ramp() } else { RAMP };
        (self.bad_run, self.spare) = (0, self.may_be_back.into());
        self.is_by_crowd &= self.crowd.has_room(ticket.crowd);
        if self.was_wanted {
            self.pace.accepted(ticket.sent_at, self.results.lag());
        }
    }

    fn on_refusal(&mut self, ticket: Ticket, now: f64) -> Result<(), Ended> {
        let (run, is_stale) =
            (std::mem::take(&mut self.good_run), ticket.number < self.first_ticket);
        self.meter.refused(ticket.sent_at);
        if !is_stale {
            self.doom.refused(ticket.is_first);
        }
        if self.opening.is_some() {
            if !is_stale {
                let evidence = self.trial.evidence(ticket.is_first, &self.doom);
                self.refused_while_open(ticket.is_first, evidence, ticket.sent_at, now);
            }
            return Ok(());
        }
        match self.meter.generous_rate() {
            Some(measured) => self.pace.refused(ticket.sent_at, run, measured, now),
            // Whatever it took for acceptances were slow refusals.
            None => self.pace.rate = None,
        }
        if is_stale {
            return Ok(());
        }
        // The crowd explains a refusal beyond it, and one within it shows that it explains nothing.
        self.is_by_crowd &= !self.crowd.has_room(ticket.crowd);
        self.crowd.refused(ticket.crowd);
        if self.is_by_crowd {
            return Ok(());
        }
        if std::mem::take(&mut self.may_be_back) {
            self.spare = 0;
        }
        let is_last = ticket.number + 1 == self.results.next_number();
        (self.bad_run, self.was_refused) = (self.bad_run.saturating_add(1), is_last);
        if self.bad_run == SILENT {
            self.pace.search_anew();
        }
        if run > 0.0 { self.trial.run_ended(run, ticket.is_fair, &self.meter) } else { Ok(()) }
    }

    fn refused_while_open(&mut self, is_first: bool, evidence: f64, sent_at: f64, now: f64) {
        self.bad_run = self.bad_run.saturating_add(is_first.into());
        if !self.trial.refused_unpaced(evidence, now) {
            return;
        }
        self.meter.refused(sent_at);
        self.pace = Pace::new(self.meter.generous_rate(), now);
        (self.opening, self.first_ticket) = (None, self.results.next_number());
        (self.last_turn, self.spare) = (now, 0);
        // A silence counts from the refusals, and not from a success that was long ago.
        self.last_accepted = self.last_accepted.max(sent_at - self.results.lag());
    }

    /// For a server that may well have a limit near the pace. It grows no faster than refusals can stop it.
    fn careful_ramp(&self) -> f64 {
        self.pace.rate.map_or(RAMP, |_| RAMP.min(self.results.lag().recip()))
    }

    fn open(&mut self, ramp: f64) {
        (self.opening, self.ramp) = (Some(ramp), ramp);
        self.first_ticket = self.results.next_number();
        (self.bad_run, self.may_be_back, self.is_by_crowd) = (0, false, false);
    }
}
