//! The atomic and the mutex that `machine` uses. The model checker replaces them with its own
//! types.

pub(super) use std::sync::atomic::AtomicU64;
pub(super) use std::sync::{Mutex, MutexGuard};
