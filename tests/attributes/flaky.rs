//! Stand-ins for the work and the arguments of a retried function.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Fails a number of times, with the number of the run as the error.
#[derive(Debug)]
pub struct Flaky {
    failures: u32,
    runs: AtomicU32,
}

impl Flaky {
    pub const fn new(failures: u32) -> Self {
        Self { failures, runs: AtomicU32::new(0) }
    }

    pub const fn always() -> Self {
        Self::new(u32::MAX)
    }

    pub fn run(&self) -> Result<u32, u32> {
        let run = self.runs.fetch_add(1, Relaxed) + 1;
        if run <= self.failures { Err(run) } else { Ok(run) }
    }

    pub fn runs(&self) -> u32 {
        self.runs.load(Relaxed)
    }
}

/// Counts its clones.
#[derive(Default)]
pub struct Cloned(pub Arc<AtomicU32>);

impl Clone for Cloned {
    fn clone(&self) -> Self {
        self.0.fetch_add(1, Relaxed);
        Self(Arc::clone(&self.0))
    }
}

/// Is not `Clone`.
#[derive(Debug, PartialEq)]
pub struct Unique(pub u32);
