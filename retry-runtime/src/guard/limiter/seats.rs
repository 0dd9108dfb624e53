//! The places of the attempts that run at once, and their lending to inner calls.

use std::collections::{BTreeSet, HashMap};

/// Numbers the attempts in the order in which they asked.
pub(super) type Id = u64;

pub(super) struct Seats {
    pub most: Option<usize>,
    /// The seats in use. A lent one counts once.
    used: usize,
    /// Each attempt that has a seat.
    taken: HashMap<Id, Seat>,
    /// Each attempt that waits for one, with the attempt around it.
    waiting: BTreeSet<(Id, Option<Id>)>,
    /// The same for those that have one around them, by that lender.
    borrowers: BTreeSet<(Id, Id)>,
}

struct Seat {
    lender: Option<Id>,
    is_lent: bool,
    /// Whether its attempt has ended while it was lent.
    is_left: bool,
}

impl Seats {
    pub(super) fn new(most: Option<usize>) -> Self {
        Self {
            most,
            used: 0,
            taken: HashMap::new(),
            waiting: BTreeSet::new(),
            borrowers: BTreeSet::new(),
        }
    }

    /// Seats an attempt, in its lender's place if that is not lent yet, or else makes it wait.
    pub(super) fn ask(&mut self, id: Id, lender: Option<Id>) -> bool {
        let loan = lender.filter(|lender| self.taken.get(lender).is_some_and(|seat| !seat.is_lent));
        let is_seated = loan.is_some() || self.has_room();
        if is_seated {
            self.seat(id, loan);
        } else {
            self.waiting.insert((id, lender));
            self.borrowers.extend(lender.map(|lender| (lender, id)));
        }
        is_seated
    }

    fn seat(&mut self, id: Id, lender: Option<Id>) {
        match lender.and_then(|lender| self.taken.get_mut(&lender)) {
            Some(seat) => seat.is_lent = true,
            None => self.used += 1,
        }
        self.taken.insert(id, Seat { lender, is_lent: false, is_left: false });
    }

    fn stop_waiting(&mut self, id: Id) {
        if let Some(&(_, lender)) = self.waiting.range((id, None)..(id + 1, None)).next() {
            self.waiting.remove(&(id, lender));
            self.borrowers.remove(&(lender.unwrap_or(id), id));
        }
    }

    /// Takes an attempt out, whether it waits or is seated. Returns the one that gets its seat.
    pub(super) fn leave(&mut self, mut id: Id) -> Option<Id> {
        self.stop_waiting(id);
        let lender = loop {
            let seat = self.taken.get_mut(&id)?;
            seat.is_left = true;
            if seat.is_lent {
                return None;
            }
            let Some(lender) = self.taken.remove(&id)?.lender else {
                self.used -= 1;
                break None;
            };
            let seat = self.taken.get_mut(&lender)?;
            seat.is_lent = false;
            if !seat.is_left {
                break Some(lender);
            }
            id = lender;
        };
        let Some(lender) = lender else { return self.seat_next() };
        let next = self.borrowers.range((lender, 0)..(lender + 1, 0)).next()?.1;
        self.stop_waiting(next);
        self.seat(next, Some(lender));
        Some(next)
    }

    /// Gives a free seat, if there is one, to the attempt that has waited longest.
    pub(super) fn seat_next(&mut self) -> Option<Id> {
        let next = self.waiting.first().filter(|_| self.has_room())?.0;
        self.stop_waiting(next);
        self.seat(next, None);
        Some(next)
    }

    fn has_room(&self) -> bool {
        self.most.is_none_or(|most| self.used < most)
    }
}

#[cfg(test)]
mod tests {
    use super::Seats;

    #[test]
    fn a_lent_seat_is_free_only_when_both_have_left() {
        for (first, last) in [(1, 2), (2, 1)] {
            let mut seats = Seats::new(Some(1));
            assert!(seats.ask(1, None) && seats.ask(2, Some(1)) && !seats.ask(3, None));
            assert_eq!((seats.leave(first), seats.leave(last)), (None, Some(3)));
        }
    }
}
