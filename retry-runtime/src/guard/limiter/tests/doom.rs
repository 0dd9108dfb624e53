use crate::guard::limiter::doom::Doom;

#[test]
fn retries_tell_from_the_third_in_a_row_until_twelve_are_refused() {
    let mut doom = Doom::default();
    let told = (1..=13).filter(|_| {
        doom.refused(false);
        doom.retries_must_tell()
    });
    assert!(told.eq(3..=11));
}

#[test]
fn a_first_attempt_is_better_evidence_than_the_retries() {
    let mut doom = Doom::default();
    (0..5).for_each(|_| doom.accepted(false));
    assert!(doom.retries_must_tell());
    doom.accepted(true);
    assert!(!doom.retries_must_tell());
}
