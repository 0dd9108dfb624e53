//! Each option alone. `tests/pairs.rs` has them two at a time.

mod cancel;
mod context;
mod fallback;
mod limits;
mod panics;
mod predicates;
mod timeout;
