use crate::guard::limiter::line::{GRACE, Line};
use crate::guard::limiter::seats::{Id, Seats};
use std::task::Waker;

fn poll(line: &mut Line, id: Id, is_first: bool) {
    line.look((id, None), is_first, Waker::noop(), &Seats::default(), 0.0);
}

fn line_of(are_first: &[bool]) -> Line {
    let mut line = Line::default();
    (1..).zip(are_first).for_each(|(id, is_first)| poll(&mut line, id, *is_first));
    line
}

/// Whether anyone is woken when the first in line is told of this turn.
fn wakes(line: &mut Line, turn: f64) -> bool {
    line.call(&Seats::default(), turn, None);
    line.woken.drain(..).count() > 0
}

#[test]
fn a_newcomer_waits_for_its_own_kind_and_for_as_many_of_the_other() {
    let line = line_of(&[true, true, true, false]);
    assert_eq!((line.awake(), line.ahead_of(true), line.ahead_of(false)), (4, 4, 2));
}

#[test]
fn the_first_is_woken_again_only_for_a_turn_that_is_clearly_earlier() {
    for (turn, is_woken) in
        [(11.0, false), (10.0 - GRACE / 5.0, false), (10.0 - GRACE / 2.0, true), (9.0, true)]
    {
        let mut line = line_of(&[true, true]);
        assert!(wakes(&mut line, 10.0));
        poll(&mut line, 1, true);
        assert_eq!(wakes(&mut line, turn), is_woken, "{turn}");
    }
}

#[test]
fn a_turn_is_forgotten_only_when_its_waiter_leaves() {
    let mut line = line_of(&[true, true, true]);
    wakes(&mut line, 10.0);
    line.leave(2);
    assert_eq!(line.turn_of_first(), Some(10.0));
    line.leave(1);
    assert_eq!(line.turn_of_first(), None);
}

#[test]
fn all_can_be_woken() {
    let mut line = line_of(&[true, false, true]);
    line.wake_all();
    assert_eq!(line.woken.len(), 3);
}
