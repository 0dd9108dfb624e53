//! What the machine shares between threads. The model checker puts its own in their place.

pub(super) use std::sync::atomic::AtomicU64;
pub(super) use std::sync::{Mutex, MutexGuard};
