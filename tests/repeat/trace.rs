//! Shows which runs `every_fault` makes.

use retry_runtime::testing::every_fault;
use std::io;
use std::sync::{Arc, Mutex};
use tokio::task::yield_now;

/// What the bodies of one run have done, as a letter for each step.
#[derive(Clone, Default)]
pub struct Trace(Arc<Mutex<String>>);

impl Trace {
    #[expect(clippy::unnecessary_wraps, reason = "a body ends with it")]
    pub fn note(&self, step: char) -> io::Result<()> {
        self.0.lock().unwrap().push(step);
        Ok(())
    }

    /// Takes the steps, with a wait between each two.
    pub async fn steps(&self, steps: &str) -> io::Result<()> {
        for (index, step) in steps.chars().enumerate() {
            if index > 0 {
                yield_now().await;
            }
            self.note(step)?;
        }
        Ok(())
    }

    pub fn text(&self) -> String {
        self.0.lock().unwrap().clone()
    }
}

/// The trace of each run, in order.
pub async fn runs(mut test: impl AsyncFnMut(&Trace)) -> Vec<String> {
    let mut runs = Vec::new();
    every_fault(async || {
        let trace = Trace::default();
        test(&trace).await;
        runs.push(trace.text());
    })
    .await;
    runs
}
