//! The tests, examples and benchmarks of the retry crates.
