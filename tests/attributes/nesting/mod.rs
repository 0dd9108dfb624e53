//! Calls inside calls.

mod breakers;
mod counts;
mod time;
mod trees;
