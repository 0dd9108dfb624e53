//! Collects what a real `tracing` subscriber writes.

use serde_json::Value;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use tracing::dispatcher::{DefaultGuard, Dispatch, set_default, set_global_default};

/// The events that have been collected.
pub struct Events {
    output: Output,
    _guard: Option<DefaultGuard>,
}

#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Output {
    fn subscriber(json: bool) -> (Self, Dispatch) {
        let output = Self::default();
        let writer = output.clone();
        let builder = tracing_subscriber::fmt()
            .with_max_level(tracing::Level::TRACE)
            .without_time()
            .with_ansi(false)
            .with_writer(move || writer.clone());
        (output, if json { builder.json().flatten_event(true).into() } else { builder.into() })
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Events {
    /// Collects this thread's events until it is dropped, as JSON or else as plain log lines.
    #[must_use]
    pub fn collect(json: bool) -> Self {
        // With no global subscriber, a test on another thread could get a call site cached as off.
        static GLOBAL: OnceLock<bool> = OnceLock::new();
        GLOBAL.get_or_init(|| set_global_default(tracing_subscriber::registry().into()).is_ok());

        let (output, dispatch) = Output::subscriber(json);
        Self { output, _guard: Some(set_default(&dispatch)) }
    }

    /// Collects the events of every thread as JSON, for as long as the process lives.
    ///
    /// # Panics
    ///
    /// If the process has collected events before.
    #[must_use]
    pub fn collect_everywhere() -> Self {
        let (output, dispatch) = Output::subscriber(true);
        set_global_default(dispatch).unwrap();
        Self { output, _guard: None }
    }

    /// All that was written.
    #[must_use]
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.output.0.lock().unwrap_or_else(PoisonError::into_inner))
            .into_owned()
    }

    /// Each event as an object.
    ///
    /// # Panics
    ///
    /// If the events were not collected as JSON.
    #[must_use]
    pub fn json(&self) -> Vec<Value> {
        self.text().lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }
}
