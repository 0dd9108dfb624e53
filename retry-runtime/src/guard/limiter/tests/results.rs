use super::assert_near;
use crate::guard::limiter::results::{Fate, Results};

#[test]
fn the_lag_follows_the_time_of_a_refusal() {
    let mut results = Results::default();
    assert_near(results.lag(), 0.2);
    results.refusal_took(2.0);
    assert_near(results.lag(), 3.0);
    results.refusal_took(6.0);
    assert_near(results.lag(), 3.75);
}

#[test]
fn an_attempt_that_outlasts_four_deviations_is_taken_for_accepted() {
    let mut results = Results::default();
    results.refusal_took(3.0);
    results.refusal_took(7.0);
    // The deviation begins at half of the first time, and each refusal has an eighth of the say.
    let (usual, deviation) = (3.5, (1.5 * 0.875) * 0.875 + 4.0 * 0.125);
    let ticket = results.sent(10.0, 0, true, true);
    let news = results.next_news();
    assert_near(news, 10.0 + usual + 4.0 * deviation);
    assert!(results.next(news).is_none());
    assert!(matches!(results.next(news + 0.001), Some((_, Fate::Accepted))));
    assert!(!results.settle(ticket, Fate::Refused));
}
