//! Profiles, and the limiter.

mod keys;
mod limiter;
mod service;
mod settings;
mod sharing;
