//! The clocks and timers of the target. Both files give the same names.
//!
//! | name | is |
//! |---|---|
//! | `Instant` | the clock of async code |
//! | `RealInstant` | the clock of blocking code, which no test can pause |
//! | `Timer` | a future that ends after a time |

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
mod native;
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
mod web;

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub(crate) use native::*;
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub(crate) use web::*;
