//! The atomic and the mutex that `machine` uses. In this crate's own tests they are the model
//! checker's.

#[cfg(test)]
pub(super) use shuttle::sync::{Mutex, MutexGuard, atomic::AtomicU64};
#[cfg(not(test))]
pub(super) use std::sync::{Mutex, MutexGuard, atomic::AtomicU64};
