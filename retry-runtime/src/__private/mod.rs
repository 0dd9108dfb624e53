//! What generated code and `retry-host` call. Not public API: both pin this crate's exact version.

#![allow(
    missing_docs,
    clippy::missing_errors_doc,
    clippy::missing_panics_doc,
    clippy::must_use_candidate,
    clippy::unused_self
)]

mod closure;
mod constant;
mod error;
mod held_back;
mod hint;
#[cfg(feature = "test-util")]
mod injected;
mod limit;
mod made;
mod own;
mod probe;
mod progress;
pub mod refusal;
mod spare;

/// What the methods of a retried `impl` block may use without an import.
pub mod in_block {
    pub use retry_macros::no_retry;
}

pub use crate::__tested as tested;
pub use crate::call::backoff::Delays;
pub use crate::call::context::{History, no_more_retries};
pub use crate::call::declared::{Declared, Family};
pub use crate::call::driver::Step;
pub use crate::call::failure::{Failure, Outcome, fell_back};
pub use crate::call::guarded::Guarded;
pub use crate::call::hedge::Race;
pub use crate::call::panic::{caught, panic_cuts, run_caught};
pub use crate::call::plain::Plain;
pub use crate::call::plain_attempt::{enter, leave};
pub use crate::call::trial::Trial;
pub use crate::class::chain::{chain_class, marked_class, variant_class};
pub use crate::class::registry::{Registered, class_of_type};
#[cfg(all(
    any(feature = "reqwest-0-12", feature = "reqwest-0-13"),
    not(target_arch = "wasm32")
))]
pub use crate::clients::http::download::head::ContentRange; // for its fuzz target
pub use crate::guard::Guards;
pub use crate::policy::decision::{Counts, decide, is_too_old};
pub use crate::policy::delay::random;
pub use crate::report::scrub::{redacted, scrubbed};
pub use crate::report::text::Text;
pub use crate::scope::held_back::{HeldBack, listen};
pub use crate::time::wait::{cancellable, has_fired};
pub use closure::{Unit, apply, policy, profile, run, typed};
pub use constant::{count, interval, reader};
pub use error::Argument;
pub use held_back::is_refusal;
pub use hint::Hint;
pub use inventory::submit;
pub use limit::{Limit, limit_reader, with_max_elapsed, with_max_retry_after};
pub use made::{FromCircuitOpen, FromPoll, FromTimedOut, Owned};
pub use own::{Hedged, Own};
pub use probe::{probe, probe_as};
pub use progress::Progress;
pub use retry_macros::inherit;
pub use spare::{Restorable, kept};
