use super::{assert_near, meter_after};
use crate::guard::limiter::doom::Doom;
use crate::guard::limiter::meter::Meter;
use crate::guard::limiter::trial::{Ended, Trial};

/// The refusals that it takes to begin.
fn begin(trial: &mut Trial, now: f64) -> Option<u32> {
    (1..1000).find(|_| trial.refused_unpaced(1.0, now))
}

fn begun() -> Trial {
    let mut trial = Trial::NEW;
    assert_eq!(begin(&mut trial, 100.0), Some(6));
    trial
}

/// The runs of a single acceptance that it takes to fail.
fn fail(trial: &mut Trial, is_fair: bool) -> Option<u32> {
    (1..1000).find(|_| trial.run_ended(1.0, is_fair, &Meter::default()).is_err())
}

fn expires(trial: &mut Trial, accepted: u32, now: f64) -> bool {
    (0..accepted).for_each(|_| trial.accepted());
    matches!(trial.check(&Doom::default(), now), Err(Ended::Expired))
}

#[test]
fn the_first_term_has_eight_seconds_and_ten_acceptances() {
    let ends = [(10, 107.9), (9, 999.0), (10, 108.0), (10, 109.0)]
        .map(|(accepted, now)| expires(&mut begun(), accepted, now));
    assert_eq!(ends, [false, false, true, true]);
}

#[test]
fn the_next_term_begins_sooner_and_is_four_times_as_long() {
    let mut trial = begun();
    assert!(expires(&mut trial, 10, 108.0));
    assert_eq!(begin(&mut trial, 200.0), Some(4));
    assert!(!expires(&mut trial, 39, 999.0) && !expires(&mut trial, 1, 231.9));
    assert!(expires(&mut trial, 0, 232.0));
}

#[test]
fn short_runs_fail_it_and_count_little_at_a_pace_that_was_a_test() {
    assert_eq!((fail(&mut begun(), true), fail(&mut begun(), false)), (Some(6), Some(34)));
}

#[test]
fn a_long_run_makes_up_for_short_ones_at_any_pace() {
    let mut trial = begun();
    assert!(trial.run_ended(19.0, false, &Meter::default()).is_ok());
    assert_eq!(fail(&mut trial, true), Some(8));
}

#[test]
fn each_failure_triples_the_evidence_that_the_next_needs() {
    let mut trial = begun();
    let bars = [(); 3].map(|()| fail(&mut trial, true).and(begin(&mut trial, 100.0)));
    assert_eq!(bars, [Some(18), Some(54), Some(162)]);
}

#[test]
fn a_trial_that_has_worked_is_not_doubted_when_it_fails() {
    for (run, bar) in [(27.0, 18), (28.0, 6)] {
        let mut trial = begun();
        assert!(trial.run_ended(run, true, &Meter::default()).is_ok());
        assert_eq!(fail(&mut trial, true).and(begin(&mut trial, 100.0)), Some(bar));
    }
}

#[test]
fn it_fails_if_the_server_accepts_much_less_than_it_has() {
    for (run, accepted, is_over) in
        [(7.0, 80, false), (7.0, 79, true), (50.0, 60, false), (50.0, 59, true)]
    {
        let mut trial = begun();
        assert!(trial.run_ended(run, true, &meter_after(&[(102, 110.0)])).is_ok());
        let verdict = trial.run_ended(7.0, true, &meter_after(&[(accepted, 110.0)]));
        assert_eq!(verdict.is_err(), is_over, "{run} {accepted}");
    }
}

#[test]
fn retries_are_evidence_only_once_a_trial_has_ended() {
    let (mut trial, mut doom) = (begun(), Doom::default());
    (0..3).for_each(|_| doom.accepted(false));
    assert_near(trial.evidence(false, &doom), 0.0);
    fail(&mut trial, true);
    assert_near(trial.evidence(false, &doom), 1.0);
}
