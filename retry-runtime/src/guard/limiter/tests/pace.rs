use super::assert_near;
use crate::guard::limiter::pace::Pace;

/// The share by which the next acceptance raises the pace.
fn gain(pace: &mut Pace) -> f64 {
    let before = pace.gap();
    pace.accepted(1000.0, 0.0);
    before / pace.gap() - 1.0
}

#[test]
fn the_attempts_within_one_lag_share_a_step() {
    let mut pace = Pace::new(Some(10.0), 0.0);
    pace.accepted(1.0, 0.4);
    assert_near(pace.rate, 10.25);
    assert_near(gain(&mut pace), 0.1 * (1.0 + 1.0 / (4.0 + 7.0) + 1.0 / 10.25 / 30.0));
}

#[test]
fn a_refusal_takes_back_three_steps_and_most_of_the_gain() {
    let mut pace = Pace::new(Some(13.0), 0.0);
    pace.refused(1.0, 2.0, 4.0, 1.5);
    assert_near(pace.rate, 10.0);
    assert_near(gain(&mut pace), 0.0125);
    pace.search_anew();
    assert_near(gain(&mut pace), 0.1);
}

#[test]
fn only_the_first_refusal_after_a_run_cuts_the_pace() {
    let mut pace = Pace::new(Some(13.0), 0.0);
    pace.refused(1.0, 0.0, 4.0, 1.5);
    assert_near(pace.rate, 13.0);
}

#[test]
fn what_was_sent_before_a_cut_does_not_move_the_pace() {
    let mut pace = Pace::new(Some(13.0), 5.0);
    pace.accepted(5.0, 0.0);
    pace.refused(5.0, 9.0, 4.0, 6.0);
    assert_near(pace.rate, 13.0);
}

#[test]
fn after_a_single_acceptance_it_falls_to_the_measured_rate() {
    let mut pace = Pace::new(Some(13.0), 0.0);
    pace.refused(1.0, 1.0, 4.0, 1.5);
    assert_near(pace.rate, 4.0);
}
