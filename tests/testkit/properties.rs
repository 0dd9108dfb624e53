//! Property tests that try the same cases in every run.

use proptest::test_runner::{Config, RngSeed};

/// proptest's settings for this many cases.
#[must_use]
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
