//! The runtime without the attributes: intervals, policies, classes and settings.

mod budget;
mod classify;
mod decision;
mod delays;
mod files;
mod intervals;
mod marks;
mod policies;
mod random;
mod registered;
mod resuming;
mod serde;
