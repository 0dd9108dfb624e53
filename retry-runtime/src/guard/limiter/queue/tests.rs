use super::{Answer, GRACE, Patience, Place, Queue, Settings, Ticket};
use crate::guard::limiter::Refusal;
use crate::guard::limiter::pacer::tests::paced;
use crate::guard::limiter::tests::assert_near;
use std::task::Waker;
use std::time::Duration;

const UNLIMITED: Settings = Settings { max_rate: None, burst: 1, max_concurrency: None };
const ONE_A_SECOND: Settings = Settings { max_rate: Some(1.0), ..UNLIMITED };

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn add_waiters(queue: &mut Queue, count: u64) {
    for id in 1..=count {
        queue.line.look((100 + id, None), true, Waker::noop(), &queue.seats, 0.0);
    }
}

#[test]
fn a_turn_at_the_last_moment_is_waited_for() {
    let mut queue = Queue::new(ONE_A_SECOND);
    let answers = [0, 1, 2, 2].map(|left| {
        let patience = Patience { left: secs(left), ..Patience::NONE };
        let mut asker = queue.join(None, false, 0.0);
        queue.ask(&mut asker, Waker::noop(), patience, 0.0)
    });
    assert!(matches!(
        answers,
        [Answer::Starts(_), Answer::AskAgainAt(_), Answer::AskAgainAt(_), Answer::AskAgainSoon]
    ));
}

#[test]
fn without_a_seat_the_first_waits_for_a_lease_and_the_others_double_their_wait() {
    let mut queue = Queue::new(Settings { max_concurrency: Some(1), ..UNLIMITED });
    queue.seats.take(1, None, Ticket::default());
    queue.seats.renew(1, secs(50));
    assert_near(queue.next_look(Place::First, 0.0, 3.0, 10.0), 50.0 + GRACE);
    assert_near(queue.next_look(Place::Standing, 0.0, 3.0, 10.0), 13.0 + GRACE);
}

#[test]
fn those_behind_the_first_look_soon_only_at_a_turn_that_lies_unused() {
    let unused = 10.0 + GRACE;
    for (turn, look) in [(9.0, unused), (10.0 - GRACE, unused), (9.999, 13.0), (20.0, 20.0 + GRACE)]
    {
        let mut queue = Queue::new(UNLIMITED);
        add_waiters(&mut queue, 1);
        queue.line.call(&queue.seats, turn, None);
        assert_near(queue.next_look(Place::Standing, turn, 3.0, 10.0), look);
    }
}

#[test]
fn only_the_last_waiters_under_a_learnt_pace_give_up_their_reserve() {
    // The call has 40 s from 5 s on, and keeps 10 s. Its attempt needs 3 s.
    let (keeps_it, gives_it_up) = (35.0, 42.0);
    for (settings, is_paced, waiters, now, latest) in [
        (UNLIMITED, true, 1, 35.0, gives_it_up),
        (UNLIMITED, true, 1, 10.0, keeps_it),
        (UNLIMITED, true, 2, 35.0, keeps_it),
        (UNLIMITED, false, 1, 35.0, keeps_it),
        (ONE_A_SECOND, true, 1, 35.0, keeps_it),
    ] {
        let mut queue = Queue { most_patient: 60.0, ..Queue::new(settings) };
        if is_paced {
            queue.pacer = paced(10.0);
        }
        queue.took(2.0);
        add_waiters(&mut queue, waiters);
        let patience = Patience::new(secs(40), secs(30), secs(40), true);
        assert_near(queue.latest_start(5.0, patience, now), latest);
    }
}

#[test]
fn the_usual_length_moves_a_tenth_of_the_way_to_the_latest() {
    let mut queue = Queue::new(UNLIMITED);
    queue.took(2.0);
    queue.took(22.0);
    assert_near(queue.usual_length, 4.0);
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn a_failed_attempt_counts_toward_the_usual_length() {
    let limiter = crate::Limiter::new().with_max_concurrency(1);
    let door = limiter.door();
    tokio::time::advance(secs(10)).await;
    let Ok(Some(permit)) = door.now() else { panic!("no permit") };
    tokio::time::advance(secs(3)).await;
    limiter.failed(Some(&permit), &crate::scope::frame::Heard::NOTHING);
    assert_near(limiter.shared().update(|queue, _| queue.usual_length), 3.0);
}

#[test]
fn a_success_is_remembered_while_nothing_is_learnt() {
    let mut queue = Queue::new(ONE_A_SECOND);
    queue.duty.succeeded(9.0, 10.0);
    queue.advance(10.5);
    assert!(queue.duty.covers(Refusal::Overloaded, 10.0, 0.0, 10.5));
}
