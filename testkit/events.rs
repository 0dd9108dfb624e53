//! Collects what a real `tracing` subscriber writes.

use serde_json::Value;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use tracing::subscriber::{DefaultGuard, set_default, set_global_default};

/// This thread's events, until it is dropped.
pub struct Events {
    output: Output,
    _guard: DefaultGuard,
}

#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Events {
    /// Collects events as JSON, or else as plain log lines.
    #[must_use]
    pub fn collect(json: bool) -> Self {
        // With no global subscriber, a test on another thread could get a call site cached as off.
        static GLOBAL: OnceLock<bool> = OnceLock::new();
        GLOBAL.get_or_init(|| set_global_default(tracing_subscriber::registry()).is_ok());

        let output = Output::default();
        let writer = output.clone();
        let builder = tracing_subscriber::fmt()
            .with_max_level(tracing::Level::TRACE)
            .without_time()
            .with_ansi(false)
            .with_writer(move || writer.clone());
        let guard = if json {
            set_default(builder.json().flatten_event(true).finish())
        } else {
            set_default(builder.finish())
        };
        Self { output, _guard: guard }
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
