//! The attributes and the derive, as users write them. Expansions must be free of warnings.

#![deny(warnings, clippy::pedantic)]

mod arguments;
mod async_traits;
mod blocks;
mod chains;
mod classes;
mod cost;
mod derive;
mod error_text;
mod executors;
mod expressions;
mod flaky;
mod futures;
mod harmless;
mod hygiene;
mod leaks;
mod lifetimes;
mod lints;
mod nesting;
mod options;
mod owners;
mod printing;
mod retries;
mod signatures;
#[cfg(feature = "test-util")]
mod skipped_waits;
mod stacking;
mod telemetry;
mod values;
mod waiting;
