use super::assert_near;
use crate::guard::limiter::known::{KnownRate, Now, Settings};

fn bucket(max_rate: f64, burst: u32) -> Settings {
    Settings { max_rate: Some(max_rate), burst, max_concurrency: None }
}

/// When the bucket is full again, if three turns were taken at 10 s and it is reloaded at `now`.
fn full_at(new: Settings, now: f64) -> f64 {
    let (mut known, old) = (KnownRate::new(), bucket(0.5, 5));
    (0..3).for_each(|_| known.take_turn(old, Now { time: 10.0, slack: 0.0 }));
    known.reload(old, new, now);
    known.next_turn(Settings { burst: 1, ..new })
}

#[test]
fn the_missing_turns_come_back_at_the_new_rate() {
    assert_near(full_at(bucket(4.0, 5), 11.0), 10.75);
    assert_near(full_at(bucket(0.125, 5), 13.0), 12.0 + 2.0 * 8.0);
}

#[test]
fn a_smaller_bucket_misses_no_more_turns_than_it_holds() {
    assert_near(full_at(bucket(4.0, 2), 11.0), 10.5);
}

#[test]
fn a_reload_leaves_a_full_bucket_alone() {
    assert_near(full_at(bucket(4.0, 5), 30.0), 16.0);
}
