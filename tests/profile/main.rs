//! Profiles, and the limiter.

mod keys;
mod learning;
mod limiter;
mod reload;
mod service;
mod settings;
mod sharing;
