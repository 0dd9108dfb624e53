//! The circuit breaker's state machine. `tests/attributes/options/breaker.rs` has it under the
//! attributes.

mod constants;
mod model;
