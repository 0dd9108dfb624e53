//! Each rule of the limiter's parts, by itself. The worlds show what the rules do together.

mod doom;
mod duty;
#[cfg(feature = "tokio")]
mod hearing;
mod known;
mod line;
mod meter;
mod pace;
mod results;
mod trial;

use super::meter::Meter;

#[track_caller]
pub(super) fn assert_near(actual: impl Into<Option<f64>>, expected: f64) {
    let actual = actual.into();
    assert!(actual.is_some_and(|it| (it - expected).abs() < 1e-9), "{actual:?} is not {expected}");
}

/// A meter that has seen a refusal at 100 s, and then these laps: so many acceptances, and a refusal.
pub(super) fn meter_after(laps: &[(u32, f64)]) -> Meter {
    let mut meter = Meter::default();
    meter.refused(100.0);
    for &(accepted, refused_at) in laps {
        (0..accepted).for_each(|_| meter.accepted());
        meter.refused(refused_at);
    }
    meter
}
