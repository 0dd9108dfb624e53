//! Puts the results of attempts in the order in which the attempts were sent. Times are in seconds.
//!
//! A server refuses quickly, and may take long over what it accepts. So an attempt that has outlasted
//! the time of a refusal counts as accepted, and slow answers do not slow the learning.

use std::collections::VecDeque;

/// The time of a refusal, until one has been timed.
const FIRST_GUESS: f64 = 0.2;
/// A slow refusal takes this multiple of the usual time.
const SLOW_ONE: f64 = 1.5;
/// Callers need this long to send again, however quick the server is.
const SHORTEST: f64 = 0.01;
/// It allows the usual time of a refusal and this many of its deviations, as TCP does for a packet.
const DEVIATIONS: f64 = 4.0;
/// The weight of the latest refusal in both.
const NEWEST: f64 = 0.125;

/// Stands for one turn.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ticket {
    pub(super) number: u64,
    pub(super) sent_at: f64,
    /// The attempts that were running then.
    pub(super) crowd: usize,
    /// Whether it is a call's first attempt.
    pub(super) is_first: bool,
    /// Whether it went at a pace that the server has been seen to take.
    pub(super) is_fair: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Accepted,
    Refused,
    NotSent,
}

#[derive(Default)]
pub(super) struct Results {
    /// Each attempt, and its fate if that is known.
    open: VecDeque<(Ticket, Option<Fate>)>,
    /// The number of the first of those.
    first: u64,
    /// The usual time of a refusal, and its deviation.
    refusal_time: Option<(f64, f64)>,
}

impl Results {
    /// About how long it takes to hear of a refusal.
    pub(super) fn lag(&self) -> f64 {
        self.refusal_time.map_or(FIRST_GUESS, |(usual, _)| (SLOW_ONE * usual).max(SHORTEST))
    }

    /// An attempt that has run for longer than this is taken for accepted.
    fn longest_refusal(&self) -> f64 {
        let by_deviation =
            self.refusal_time.map_or(0.0, |(usual, deviation)| usual + DEVIATIONS * deviation);
        by_deviation.max(self.lag())
    }

    pub(super) fn next_number(&self) -> u64 {
        self.first + self.open.len() as u64
    }

    pub(super) fn sent(&mut self, now: f64, crowd: usize, is_first: bool, is_fair: bool) -> Ticket {
        let number = self.next_number();
        let ticket = Ticket { number, sent_at: now, crowd, is_first, is_fair };
        self.open.push_back((ticket, None));
        ticket
    }

    /// Returns false if the attempt has been taken for accepted already.
    pub(super) fn settle(&mut self, ticket: Ticket, fate: Fate) -> bool {
        let index = ticket.number.checked_sub(self.first).and_then(|it| usize::try_from(it).ok());
        index.and_then(|index| self.open.get_mut(index)).map(|it| it.1 = Some(fate)).is_some()
    }

    pub(super) fn refusal_took(&mut self, time: f64) {
        let (usual, deviation) = self.refusal_time.get_or_insert((time, time / 2.0));
        *deviation += NEWEST * ((time - *usual).abs() - *deviation);
        *usual += NEWEST * (time - *usual);
    }

    /// When the next result will be known at the latest.
    pub(super) fn next_news(&self) -> f64 {
        self.open.front().map_or(f64::MAX, |(ticket, _)| ticket.sent_at + self.longest_refusal())
    }

    /// The next result, if it is known by `now`.
    pub(super) fn next(&mut self, now: f64) -> Option<(Ticket, Fate)> {
        let &(ticket, fate) = self.open.front()?;
        let fate =
            fate.or((now > ticket.sent_at + self.longest_refusal()).then_some(Fate::Accepted))?;
        self.open.pop_front();
        self.first += 1;
        Some((ticket, fate))
    }
}
