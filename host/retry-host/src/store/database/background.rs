//! A thread with a runtime of its own, which no handler can block.

use crate::Error;
use crate::error::Trouble;
use std::{io, thread};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// Dropping this ends the thread and drops its tasks.
pub(in crate::store) struct Background {
    pub runtime: Handle,
    _alive: oneshot::Sender<()>,
}

impl Background {
    pub(in crate::store) fn start() -> Result<Self, Error> {
        Self::spawn().map_err(|error| {
            let message =
                format!("the store's thread cannot start: {error}; raise the process's limits");
            Error::storage(Trouble::Outage, message, error.into())
        })
    }

    fn spawn() -> io::Result<Self> {
        let (alive, dropped) = oneshot::channel();
        let (send_handle, handle) = std::sync::mpsc::channel();
        // The runtime is built on the new thread, because a runtime must never be dropped inside
        // another.
        thread::Builder::new().name("retry-store".to_owned()).spawn(move || {
            match Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    let _ = send_handle.send(Ok(runtime.handle().clone()));
                    let _ = runtime.block_on(dropped);
                }
                Err(error) => _ = send_handle.send(Err(error)),
            }
        })?;
        Ok(Self { runtime: handle.recv().map_err(io::Error::other)??, _alive: alive })
    }
}
