//! Each option alone. `tests/pairs.rs` has them two at a time.

mod backoff;
mod breaker;
mod breaker_rules;
mod cancel;
mod context;
mod deadline;
mod fallback;
mod hedge;
mod limits;
mod map_err;
mod next_delay;
mod on_retry;
mod panics;
mod predicates;
mod progress;
mod reporting;
mod timeout;
