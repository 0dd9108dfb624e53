use super::{assert_near, meter_after};
use crate::guard::limiter::meter::Meter;

#[test]
fn a_few_acceptances_give_a_range_of_rates() {
    let meter = meter_after(&[(8, 102.0)]);
    assert_near(meter.least_rate(), 3.0);
    assert_near(meter.rate(), 4.0);
    assert_near(meter.generous_rate(), 4.25);
}

#[test]
fn a_short_time_shows_no_rate() {
    let mut meter = Meter::default();
    meter.refused(0.0);
    meter.accepted();
    meter.refused(0.01);
    assert_eq!(meter.rate(), None);
    assert_near(meter_after(&[(8, 100.125)]).least_rate(), 0.0);
    assert_near(meter_after(&[(8, 100.25)]).least_rate(), 24.0);
}

#[test]
fn it_looks_back_over_sixteen_acceptances_or_a_quarter_of_a_second() {
    assert_near(meter_after(&[(32, 104.0), (4, 105.0)]).rate(), 16.0 / (1.5 + 1.0));
    assert_near(meter_after(&[(100, 100.5), (20, 100.625)]).rate(), (25.0 + 20.0) / 0.25);
}

#[test]
fn a_refusal_from_before_the_lap_does_not_end_it() {
    assert_near(meter_after(&[(8, 102.0), (4, 101.0)]).rate(), 4.0);
    assert_near(meter_after(&[(8, 102.0), (4, 102.0)]).rate(), 6.0);
}

#[test]
fn an_acceptance_is_taken_back_from_the_lap_or_else_from_the_past() {
    let mut meter = meter_after(&[(8, 102.0)]);
    meter.take_back();
    assert_near(meter.rate(), 3.5);
    (0..3).for_each(|_| meter.accepted());
    meter.take_back();
    assert_near(meter.rate(), 3.5);
    meter.refused(103.0);
    assert_near(meter.rate(), 3.0);
}

#[test]
fn a_past_without_acceptances_is_forgotten() {
    let mut meter = meter_after(&[(1, 108.0)]);
    meter.take_back();
    assert_eq!(meter.rate(), None);
    (0..4).for_each(|_| meter.accepted());
    meter.refused(109.0);
    assert_near(meter.rate(), 4.0);
}

#[test]
fn a_doubt_keeps_the_rate_but_not_the_trust_or_the_lap() {
    let mut meter = meter_after(&[(8, 102.0)]);
    meter.accepted();
    meter.doubt();
    meter.refused(200.0);
    assert_near(meter.rate(), 4.0);
    assert_near(meter.generous_rate(), 20.0);
}
