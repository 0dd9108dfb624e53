//! Calls inside calls.

mod breakers;
mod counts;
mod once;
mod stopping;
mod successes;
mod time;
mod trees;
