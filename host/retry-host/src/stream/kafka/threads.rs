//! Threads for the client's blocking calls.
//!
//! A commit to a broker that is away can block for minutes. The user's runtime would wait for it as it
//! is dropped, so with tokio's own blocking threads the program could not end.

use std::io;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;

pub(super) struct Threads {
    handle: Handle,
    /// Only its blocking threads are used. It is `None` once it has been shut down.
    runtime: Option<Runtime>,
}

impl Threads {
    pub(super) fn new() -> io::Result<Self> {
        let runtime = Builder::new_current_thread().thread_name("retry-host-kafka").build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    pub(super) fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        self.handle.spawn_blocking(call)
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
