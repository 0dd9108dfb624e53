//! The places of the attempts that run at once, and their lending to inner calls.

use super::results::Ticket;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

/// Numbers the attempts in the order in which they asked.
pub(super) type Id = u64;

#[derive(Default)]
pub(super) struct Seats {
    pub most: Option<usize>,
    /// The seats in use. A lent one counts once.
    used: usize,
    /// Each attempt that has a seat.
    taken: HashMap<Id, Seat>,
    /// Those that have never lent it, and so are waiting for the server and not for an inner call.
    at_server: BTreeSet<Id>,
    /// When each may lose it. Nobody can see that a future is no longer polled, so an attempt renews
    /// its lease whenever it is.
    leases: BTreeSet<(Duration, Id)>,
}

#[derive(Default)]
struct Seat {
    lender: Option<Id>,
    is_lent: bool,
    /// Whether its attempt has ended while it was lent.
    is_left: bool,
    lease: Duration,
    ticket: Ticket,
}

impl Seats {
    pub(super) fn used(&self) -> usize {
        self.used
    }

    pub(super) fn has_room(&self) -> bool {
        self.most.is_none_or(|most| self.used < most)
    }

    pub(super) fn can_lend(&self, lender: Id) -> bool {
        self.taken.get(&lender).is_some_and(|seat| !seat.is_lent)
    }

    /// Whether an attempt could sit down, if it is inside `lender`.
    pub(super) fn has_one_for(&self, lender: Option<Id>) -> bool {
        self.has_room() || lender.is_some_and(|lender| self.can_lend(lender))
    }

    pub(super) fn ticket_of(&self, id: Id) -> Option<Ticket> {
        self.taken.get(&id).map(|seat| seat.ticket)
    }

    pub(super) fn holds(&self, id: Id) -> bool {
        self.taken.get(&id).is_some_and(|seat| !seat.is_left)
    }

    pub(super) fn has_earlier_request(&self, id: Id) -> bool {
        self.at_server.first().is_some_and(|first| *first < id)
    }

    /// Seats an attempt, in its lender's place if that is not lent yet.
    pub(super) fn take(&mut self, id: Id, lender: Option<Id>, ticket: Ticket) {
        lender.inspect(|lender| _ = self.at_server.remove(lender));
        let lender = lender.filter(|lender| self.can_lend(*lender));
        match lender.and_then(|lender| self.taken.get_mut(&lender)) {
            Some(seat) => seat.is_lent = true,
            None => self.used += 1,
        }
        self.taken.insert(id, Seat { lender, ticket, ..Seat::default() });
        self.at_server.insert(id);
    }

    pub(super) fn renew(&mut self, id: Id, lease: Duration) {
        if let Some(seat) = self.taken.get_mut(&id).filter(|seat| !seat.is_left) {
            self.leases.remove(&(std::mem::replace(&mut seat.lease, lease), id));
            self.leases.insert((lease, id));
        }
    }

    pub(super) fn first_lease(&self) -> Option<(Duration, Id)> {
        self.leases.first().copied()
    }

    /// A seat that is lent is free only when the borrower has left too.
    pub(super) fn leave(&mut self, mut id: Id) {
        self.at_server.remove(&id);
        while let Some(seat) = self.taken.get_mut(&id) {
            self.leases.remove(&(seat.lease, id));
            seat.is_left = true;
            if seat.is_lent {
                return;
            }
            let Some(lender) = self.taken.remove(&id).and_then(|seat| seat.lender) else {
                self.used -= 1;
                return;
            };
            let Some(seat) = self.taken.get_mut(&lender) else { return };
            seat.is_lent = false;
            if !seat.is_left {
                return;
            }
            id = lender;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Seats, Ticket};

    #[test]
    fn a_lent_seat_is_free_only_when_both_have_left() {
        for (first, last) in [(1, 2), (2, 1)] {
            let mut seats = Seats { most: Some(1), ..Seats::default() };
            seats.take(1, None, Ticket::default());
            assert!(seats.has_one_for(Some(1)) && !seats.has_one_for(None));
            seats.take(2, Some(1), Ticket::default());
            assert!(!seats.has_one_for(Some(1)));
            seats.leave(first);
            assert!(!seats.has_room());
            seats.leave(last);
            assert!(seats.has_room());
        }
    }
}
