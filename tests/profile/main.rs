//! Profiles, and the limiter.

mod family;
mod holding;
mod keys;
mod learning;
mod limiter;
mod line;
mod reload;
mod retries;
mod scope;
mod service;
mod settings;
mod sharing;
mod standard;
mod storms;
mod trees;
