//! Runs the command as an operator would.

mod admin;
mod events;
mod input;
mod manual;
mod safety;
