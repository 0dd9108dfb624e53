//! Runs the command as an operator would.

mod admin;
mod input;
mod manual;
mod safety;
