use super::{Fate, Now, Pace, Pacer, RAMP, Refused, SILENT, Ticket};
use crate::guard::limiter::tests::{assert_near, meter_after};

/// It keeps to this rate, and its last turn was at 100 s.
pub(in crate::guard::limiter) fn paced(rate: f64) -> Pacer {
    let mut pacer = Pacer::new();
    assert!(pacer.trial.refused_unpaced(6.0, 100.0));
    let (pace, calm_from) = (Pace::new(Some(rate), 0.0), Some(100.0));
    Pacer { pace, opening: None, last_turn: 100.0, last_accepted: 100.0, calm_from, ..pacer }
}

/// Its server takes 2 s to refuse, which makes a lag of 3 s.
fn lagging() -> Pacer {
    let mut pacer = paced(10.0);
    pacer.results.refusal_took(2.0);
    pacer
}

fn take_turn(pacer: &mut Pacer, time: f64) -> Ticket {
    pacer.take_turn(Now { time, slack: 0.0 }, 0, true)
}

fn sent_at(sent_at: f64) -> Ticket {
    Ticket { sent_at, is_first: true, ..Ticket::default() }
}

fn without_a_ticket(is_first: bool, unheard: usize) -> Refused {
    Refused { ticket: None, is_first, hint: 0.0, unheard }
}

/// The refusals that it takes to begin pacing.
fn begin(pacer: &mut Pacer, refused: Refused) -> Option<u32> {
    (1..100).find(|_| {
        pacer.refused(refused, 50.0);
        pacer.rate().is_some()
    })
}

#[test]
fn it_is_steady_with_a_pace_that_the_server_accepts() {
    assert_near(paced(10.0).usual_gap(), 0.1);
    let pacers = [paced(10.0), Pacer { bad_run: SILENT, ..paced(10.0) }, Pacer::new()];
    assert_eq!(pacers.map(|pacer| pacer.is_steady()), [true, false, false]);
}

#[test]
fn while_it_opens_its_rate_is_above_the_pace() {
    assert_near(Pacer { opening: Some(5.0), ..paced(10.0) }.rate(), 15.0);
}

#[test]
fn probes_are_spaced_by_the_silence_and_by_a_hint_that_has_not_run_out() {
    let silent = |hint, hint_end| {
        Pacer { bad_run: SILENT, last_accepted: 90.0, hint, hint_end, ..paced(10.0) }.gap()
    };
    assert_near(silent(0.0, 0.0), 0.5);
    assert_near(silent(9.0, 109.0), 2.0);
    assert_near(silent(9.0, 101.0), 1.0);
}

#[test]
fn beside_the_crowd_an_attempt_goes_after_two_gaps() {
    assert_near(Pacer { is_by_crowd: true, ..paced(10.0) }.gap(), 0.2);
}

#[test]
fn it_opens_after_a_lull_of_two_gaps_unless_the_server_is_silent() {
    for (bad_run, now, opens) in [(0, 112.0, false), (0, 112.5, true), (SILENT, 150.0, false)] {
        let mut pacer = Pacer { bad_run, ..paced(0.25) };
        take_turn(&mut pacer, now);
        assert_eq!(pacer.opening.is_some(), opens, "{now}");
    }
}

#[test]
fn a_turn_was_wanted_if_it_is_taken_within_a_gap() {
    for (now, was_wanted) in [(101.9, true), (102.0, false)] {
        let mut pacer = paced(1.0);
        take_turn(&mut pacer, now);
        assert_eq!(pacer.was_wanted, was_wanted);
    }
}

#[test]
fn a_turn_that_is_given_back_is_spare_until_one_is_wanted_early() {
    let mut pacer = paced(1.0);
    let ticket = take_turn(&mut pacer, 101.0);
    pacer.give_back_turn(ticket);
    assert!(matches!(pacer.results.next(101.0), Some((_, Fate::NotSent))));
    take_turn(&mut pacer, 102.0);
    assert_eq!(pacer.spare, 1);
    take_turn(&mut pacer, 102.0);
    assert_near(pacer.next_turn(0, f64::MAX), 103.0);
}

#[test]
fn a_charged_turn_puts_the_next_one_off() {
    let mut pacer = paced(10.0);
    pacer.charge_turn(100.0);
    assert_near(pacer.next_turn(0, f64::MAX), 100.2);
}

#[test]
fn a_breaker_gets_a_hundred_witnesses() {
    let mut pacer = paced(10.0);
    (0..60).for_each(|_| pacer.let_some_go());
    assert_eq!(pacer.spare, 100);
}

#[test]
fn the_pace_stays_under_a_known_rate() {
    let mut pacer = paced(10.0);
    pacer.keep_under(4.0);
    assert_near(pacer.rate(), 4.0);
}

#[test]
fn only_the_usual_pace_near_the_measured_rate_is_fair() {
    let usual = |rate| Pacer { meter: meter_after(&[(20, 102.0)]), ..paced(rate) };
    assert!(usual(11.0).is_fair());
    let others = [
        usual(11.1),
        Pacer { opening: Some(1.0), ..usual(10.0) },
        Pacer { bad_run: SILENT, ..usual(10.0) },
        Pacer { may_be_back: true, ..usual(10.0) },
        Pacer { is_by_crowd: true, ..usual(10.0) },
    ];
    assert_eq!(others.map(|pacer| pacer.is_fair()), [false; 5]);
}

#[test]
fn attempts_that_still_run_may_make_up_for_as_many_early_refusals() {
    assert_eq!(begin(&mut Pacer::new(), without_a_ticket(true, 0)), Some(6));
    assert_eq!(begin(&mut Pacer::new(), without_a_ticket(true, 3)), Some(9));

    let mut pacer = Pacer::new();
    (0..3).for_each(|_| pacer.refused(without_a_ticket(true, 3), 50.0));
    pacer.succeeded(None);
    assert_eq!(begin(&mut pacer, without_a_ticket(true, 3)), Some(7));
}

#[test]
fn a_refusal_without_a_ticket_counts_only_from_a_first_attempt_ahead_of_a_trial() {
    assert_eq!(begin(&mut Pacer::new(), without_a_ticket(false, 0)), None);
    let mut pacer = paced(10.0);
    pacer.refused(without_a_ticket(true, 0), 101.0);
    assert_near(pacer.rate(), 10.0);
}

#[test]
fn a_silence_counts_from_the_refusals_that_began_the_trial() {
    let mut pacer = Pacer::new();
    begin(&mut pacer, without_a_ticket(true, 0));
    assert_near(pacer.last_accepted, 50.0 - pacer.results.lag());
}

#[test]
fn a_refusal_is_timed_from_its_turn() {
    let mut pacer = paced(1.0);
    let ticket = Some(take_turn(&mut pacer, 101.0));
    pacer.refused(Refused { ticket, ..without_a_ticket(true, 0) }, 103.0);
    assert_near(pacer.results.lag(), 3.0);
}

#[test]
fn an_idle_pacer_learns_nothing_from_a_success() {
    let mut pacer = Pacer::new();
    let ticket = take_turn(&mut pacer, 1.0);
    pacer.succeeded(Some(ticket));
    pacer.advance(2.0);
    assert_near(pacer.good_run, 0.0);
}

#[test]
fn after_a_silence_shorter_than_the_lag_it_would_open_carefully() {
    for (time, ramp) in [(102.0, 1.0 / 3.0), (103.0, RAMP), (104.0, RAMP)] {
        let mut pacer = lagging();
        pacer.on_acceptance(sent_at(time));
        assert_near(pacer.ramp, ramp);
    }
}

#[test]
fn it_stops_being_careful_twelve_acceptances_past_those_of_one_lag() {
    let mut pacer = lagging();
    pacer.open(pacer.careful_ramp());
    let run = (1..100).find(|_| {
        pacer.on_acceptance(sent_at(101.0));
        pacer.ramp >= RAMP
    });
    assert_eq!(run, Some(30 + 12 + 1));
}

#[test]
fn an_acceptance_from_before_it_paced_does_not_raise_the_pace() {
    for (number, rises) in [(4, false), (5, true)] {
        let mut pacer = Pacer { first_ticket: 5, was_wanted: true, ..paced(10.0) };
        pacer.on_acceptance(Ticket { number, ..sent_at(101.0) });
        assert_eq!(pacer.rate() > Some(10.0), rises);
    }
}

#[test]
fn an_acceptance_beyond_the_crowd_ends_the_turns_by_the_crowd() {
    for (was_by_crowd, crowd, is_by_crowd) in [(true, 3, true), (true, 4, false), (false, 3, false)]
    {
        let mut pacer = Pacer { is_by_crowd: was_by_crowd, ..paced(10.0) };
        (0..8).for_each(|_| pacer.crowd.refused(4));
        pacer.on_acceptance(Ticket { crowd, ..sent_at(101.0) });
        assert_eq!(pacer.is_by_crowd, is_by_crowd);
    }
}

#[test]
fn six_single_acceptances_at_a_fair_pace_end_the_trial() {
    let mut pacer = paced(10.0);
    let runs = (1..100).find(|_| {
        pacer.good_run = 1.0;
        pacer.on_refusal(Ticket { is_fair: true, ..sent_at(101.0) }, 101.0).is_err()
    });
    assert_eq!(runs, Some(6));
}

#[test]
fn tickets_stay_distinct_when_it_forgets_everything() {
    let mut pacer = paced(10.0);
    let earlier = take_turn(&mut pacer, 101.0);
    pacer.advance(160.0);
    assert!(pacer.is_idle() && take_turn(&mut pacer, 160.0).number > earlier.number);
}
