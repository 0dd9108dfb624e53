//! A call's part in a test that makes faults.
//!
//! ```text
//! let trial = tested!(call.trial(GUARDS));
//! let outcome = call.attempt(trial.around(async { BODY }, tested!(MAKE_ERROR))).await;
//! match judge(outcome) {
//!     Ok(_) if call.loses_reply() => Failure::lost(),
//! ```
//!
//! Without the feature `test-util`, `tested!` drops its code, and `untested` stands in with a `Trial`
//! that has no size and does nothing.

#[cfg(feature = "test-util")]
mod begin;
#[cfg(feature = "test-util")]
pub(crate) mod body;
#[cfg(feature = "test-util")]
mod plain;
#[cfg(feature = "test-util")]
mod state;
#[cfg(not(feature = "test-util"))]
mod untested;

#[cfg(feature = "test-util")]
pub use state::Trial;
#[cfg(not(feature = "test-util"))]
pub use untested::Trial;

/// A feature of `retry-macros` could not do this: a build script and a test would share it.
#[cfg(feature = "test-util")]
#[doc(hidden)]
#[macro_export]
macro_rules! __tested {
    ($($code:tt)*) => { $($code)* };
}

#[cfg(not(feature = "test-util"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __tested {
    ($($code:tt)*) => {
        $crate::__private::Trial
    };
}
