//! One lane's share of an invoker: the attempts that run, the claims that wait for a slot, and how
//! much more to claim.

use super::pace::{Load, Window};
use crate::store::{Claim, EXCHANGE_BYTES, Grant, Lane, OVERRUN, Request, START_WITHIN};
use std::collections::VecDeque;
use std::time::Duration;
use tokio::time::Instant;

/// The most bytes that a lane holds, running or waiting, give or take one row.
const MOST_BYTES: usize = 64 << 20;
const EXCHANGE_ROWS: usize = 4096;
/// The most claims that wait for a slot, and the work that they may amount to.
const MOST_AHEAD: f64 = 8192.0;
const WORK_AHEAD: Duration = Duration::from_millis(50);
/// A claim that has found no slot in this time goes back, for a worker that has one.
const LONGEST_WAIT: Duration = Duration::from_millis(200);

pub(super) struct Slots {
    pub lane: Lane,
    /// The limit on one attempt.
    pub limit: Duration,
    pub window: Window,
    pub running: usize,
    /// Each with the time at which it came.
    pub waiting: VecDeque<(Claim, Instant)>,
    /// When the store may next have something for this lane.
    pub due: Option<Instant>,
    /// Whether the last attempt had to run alone. The rows next to it in the queue probably must
    /// too, so they are claimed one by one.
    is_wary: bool,
    /// The most attempts that may run, while events that have been through crashes are started.
    share: usize,
    bytes: usize,
    /// How many claims may wait: about as many attempts as ended in the last `WORK_AHEAD` of all
    /// slots' time. With quick attempts it doubles with every exchange.
    ahead: f64,
    claims_ahead: bool,
}

#[expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "`ahead` is an estimate between 0 and `MOST_AHEAD`"
)]
impl Slots {
    /// `claims_ahead` allows claiming more rows than there are free slots. That is worth it only if
    /// an exchange takes time.
    pub(super) fn new(lane: Lane, slots: usize, limit: Duration, claims_ahead: bool) -> Self {
        Self {
            lane,
            limit,
            window: Window::new(slots),
            running: 0,
            waiting: VecDeque::new(),
            due: Some(Instant::now()),
            is_wary: false,
            share: usize::MAX,
            bytes: 0,
            ahead: 0.0,
            claims_ahead,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.running == 0 && self.waiting.is_empty()
    }

    pub(super) fn has_free_slot(&self) -> bool {
        self.running < self.window.size() && self.window.closed_until().is_none()
    }

    /// Whether a claim that waits should go back, so that a further crash does not count against it.
    pub(super) fn is_share_taken(&self) -> bool {
        self.running >= self.share
    }

    /// Events that have been through two crashes get half of the slots, and after three an eighth.
    /// So kills from outside cost little, and a guilty event soon has few neighbours left.
    pub(super) fn note_started(&mut self, claim: &Claim, is_alone: bool) {
        (self.running, self.is_wary) = (self.running + 1, is_alone);
        self.share = match claim.lapses {
            2 => self.window.size().div_ceil(2),
            3 => self.window.size().div_ceil(8),
            _ => usize::MAX,
        };
    }

    pub(super) fn request(&self) -> Option<Request> {
        let ahead = if self.window.is_strained() { 0 } else { self.ahead.round() as usize };
        let room = (self.window.size().saturating_add(ahead).min(self.share))
            .saturating_sub(self.running + self.waiting.len());
        let request = Request {
            lane: self.lane,
            rows: room.min(if self.is_wary { 1 } else { EXCHANGE_ROWS }),
            bytes: MOST_BYTES.saturating_sub(self.bytes).min(EXCHANGE_BYTES),
            lease: START_WITHIN + self.limit + OVERRUN,
        };
        (request.rows > 0 && request.bytes > 0 && self.window.closed_until().is_none())
            .then_some(request)
    }

    pub(super) fn due_by(&mut self, time: Instant) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }

    pub(super) fn take(&mut self, Grant { claims, next_due }: Grant) {
        let now = Instant::now();
        if next_due != Some(Duration::ZERO) {
            // The queue has run dry, and what comes next may be slower.
            self.ahead = self.ahead.min(2.0 * claims.len() as f64);
        }
        if let Some(wait) = next_due {
            self.due_by(now + wait);
        }
        self.bytes += claims.iter().map(Claim::bytes).sum::<usize>();
        self.waiting.extend(claims.into_iter().map(|claim| (claim, now)));
    }

    /// When the first waiting claim is to go back.
    pub(super) fn patience_ends(&self) -> Option<Instant> {
        self.waiting.front().map(|(_, since)| *since + LONGEST_WAIT)
    }

    pub(super) fn note_released(&mut self, claim: &Claim) {
        (self.bytes, self.ahead) = (self.bytes - claim.bytes(), 0.0);
    }

    pub(super) fn note_finished(&mut self, bytes: usize, took: Duration, load: Load) {
        (self.running, self.bytes) = (self.running - 1, self.bytes - bytes);
        self.window.note(load);
        if self.claims_ahead {
            let used = took.div_duration_f64(WORK_AHEAD) / self.window.size().max(1) as f64;
            let ahead = self.ahead * (1.0 - used) + f64::from(took < WORK_AHEAD);
            self.ahead = ahead.clamp(0.0, MOST_AHEAD);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn slots() -> Slots {
        Slots::new(Lane::Event, 2, Duration::from_secs(10), true)
    }

    fn grant(sizes: &[usize], is_met: bool) -> Grant {
        let claims = sizes.iter().copied().map(Claim::of_size).collect();
        Grant { claims, next_due: is_met.then_some(Duration::ZERO) }
    }

    /// How many rows it asks for after so many attempts of this length.
    fn rows_after(slots: &mut Slots, attempts: usize, millis: u64) -> usize {
        for _ in 0..attempts {
            slots.running += 1;
            slots.note_finished(0, Duration::from_millis(millis), Load::Coping);
        }
        slots.request().unwrap().rows
    }

    #[test]
    fn a_claim_that_runs_or_waits_takes_a_slot() {
        let mut slots = slots();
        assert_eq!(slots.request().unwrap().lease, Duration::from_secs(15));
        slots.running = 1;
        assert_eq!((slots.request().unwrap().rows, slots.has_free_slot()), (1, true));
        slots.take(grant(&[0], true));
        assert!(slots.request().is_none());
        slots.running = 2;
        assert!(!slots.has_free_slot());
    }

    #[test]
    fn it_claims_ahead_for_50_ms_of_work_and_only_while_attempts_are_quick() {
        assert_eq!(rows_after(&mut slots(), 3, 1), 2 + 3);
        assert_eq!(rows_after(&mut slots(), 300, 10), 2 + 10);
        assert_eq!(rows_after(&mut slots(), 3, 50), 2);
        assert_eq!(rows_after(&mut slots(), 3, 60), 2);
        assert_eq!(rows_after(&mut slots(), 5000, 0), EXCHANGE_ROWS);
    }

    #[test]
    fn a_short_stall_costs_little_of_what_it_claims_ahead_and_a_slow_handler_all() {
        let mut slots = slots();
        rows_after(&mut slots, 1000, 0);
        assert_eq!(rows_after(&mut slots, 2, 5), 2 + 904);
        assert_eq!(rows_after(&mut slots, 1, 100), 2);
    }

    #[test]
    fn it_claims_less_once_the_queue_runs_dry_or_a_claim_goes_back() {
        let mut slots = slots();
        rows_after(&mut slots, 20, 0);
        for (is_met, ahead) in [(true, 20), (false, 6)] {
            slots.take(grant(&[0; 3], is_met));
            slots.waiting.clear();
            assert_eq!(slots.request().unwrap().rows, 2 + ahead);
        }
        slots.note_released(&Claim::of_size(0));
        assert_eq!(slots.request().unwrap().rows, 2);
    }

    #[test]
    fn bytes_count_until_their_claim_ends_or_goes_back() {
        let mut slots = Slots::new(Lane::Event, 9, Duration::ZERO, false);
        slots.take(grant(&[MOST_BYTES - 3 * MIB, 2 * MIB, MIB], true));
        assert!(slots.request().is_none());
        slots.note_released(&Claim::of_size(MIB));
        assert_eq!(slots.request().unwrap().bytes, MIB);
        slots.running = 1;
        slots.note_finished(2 * MIB, Duration::ZERO, Load::Coping);
        assert_eq!(slots.request().unwrap().bytes, 3 * MIB);
    }
}
