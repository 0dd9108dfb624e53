//! The tests that need no broker.

mod custom_handler;
mod storage_settings;
