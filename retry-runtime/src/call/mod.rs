//! One call, from its first attempt to its result.
//!
//! | file | has |
//! |---|---|
//! | `plain`, `plain_attempt` | the call of an attribute without a time limit or a guard |
//! | `guarded`, `attempt` | the call of any other, and how it runs one attempt |
//! | `driver` | what follows a failure, in either call |
//! | `retries` | a guarded call for a loop that the user writes |
//! | `trial`, `fault` | the faults that a test makes, and what follows one |

#![allow(
    missing_docs,
    clippy::missing_errors_doc,
    clippy::must_use_candidate,
    clippy::return_self_not_must_use,
    reason = "only `__private` exports the items without docs"
)]

pub(crate) mod attempt;
pub(crate) mod backoff;
pub(crate) mod context;
pub(crate) mod declared;
pub(crate) mod driver;
pub(crate) mod event;
pub(crate) mod failure;
mod fault;
pub(crate) mod guarded;
pub(crate) mod hedge;
mod idempotency;
pub(crate) mod panic;
pub(crate) mod plain;
pub(crate) mod plain_attempt;
pub(crate) mod retries;
mod tally;
pub(crate) mod trial;
pub(crate) mod verdict;
