//! Calls inside calls.

mod breakers;
mod counts;
mod once;
mod stopping;
mod time;
mod trees;
