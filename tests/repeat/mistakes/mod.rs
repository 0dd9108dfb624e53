//! Mistakes that people make, each beside its mended twin. The host's tests have two more, on SQLite.

mod cuts;
mod files;
mod lost_replies;
mod server;
