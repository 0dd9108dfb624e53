//! Tests for code that retries. Needs the feature `test-util`.
//!
//! | to | use |
//! |---|---|
//! | find a body that is not safe to repeat | [`every_fault`], or [`every_fault_blocking`] for plain code |
//! | spare one function those faults | [`leave_alone`] |
//! | make chosen attempts fail, or be slow | [`inject`] |
//! | make the waits between attempts take no time | [`skip_waits`], [`skip_all_waits`] |
//!
//! All but `skip_all_waits` cover the calls on the test's own thread, and those under a
//! [`Scope`](crate::Scope) that was taken there. So tests that run side by side do not disturb each other.

mod every_fault;
pub(crate) mod inject;
mod message;
pub(crate) mod reach;
pub(crate) mod run;
mod search;
pub(crate) mod subject;
pub(crate) mod waits;
mod watchdog;

pub use every_fault::{LeftAlone, every_fault, every_fault_blocking, leave_alone};
pub use inject::{Fault, Injected, inject};
pub use waits::{SkippedWaits, skip_all_waits, skip_waits};

use reach::Rule;

/// Whether a test may want to make a fault in the code that runs now.
pub(crate) fn makes_faults() -> bool {
    reach::rules().iter().any(|rule| matches!(**rule, Rule::Inject(_) | Rule::Run(_)))
}
