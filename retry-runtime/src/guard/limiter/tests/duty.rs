use crate::guard::limiter::duty::{Duty, Refusal};

#[test]
fn an_overload_is_a_limit_for_four_turns_after_a_success() {
    let mut duty = Duty::default();
    duty.succeeded(9.0, 10.0);
    let mut covers = |now| duty.covers(Refusal::Overloaded, 11.0, 0.5, now);
    assert_eq!((covers(12.0), covers(12.1)), (true, false));
}
