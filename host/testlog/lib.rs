//! A list that handlers and destinations append to, and tests wait on.

#![allow(
    clippy::missing_panics_doc,
    clippy::must_use_candidate,
    clippy::new_without_default,
    missing_docs,
    reason = "it is for tests"
)]

use retry_host::{BoxError, Destination, InvocationRecord};
use serde_json::Value;
use std::time::Duration;
use tokio::sync::watch;

#[derive(Clone)]
pub struct Log<T>(watch::Sender<Vec<T>>);

impl<T: Clone> Log<T> {
    pub fn new() -> Self {
        Self(watch::Sender::new(Vec::new()))
    }

    /// Returns the new length.
    pub fn push(&self, entry: T) -> usize {
        let mut length = 0;
        self.0.send_modify(|entries| {
            entries.push(entry);
            length = entries.len();
        });
        length
    }

    pub fn all(&self) -> Vec<T> {
        self.0.borrow().clone()
    }

    /// The limit only turns a hang into a failure.
    pub async fn until(&self, test: impl Fn(&[T]) -> bool) -> Vec<T> {
        let mut entries = self.0.subscribe();
        let reached = tokio::time::timeout(
            Duration::from_secs(180),
            entries.wait_for(|entries| test(entries)),
        );
        reached.await.expect("the log never got there").unwrap().clone()
    }

    pub async fn reaches(&self, length: usize) -> Vec<T> {
        self.until(|entries| entries.len() >= length).await
    }
}

impl Destination for Log<Value> {
    async fn send(&self, record: InvocationRecord) -> Result<(), BoxError> {
        self.push(serde_json::to_value(record)?);
        Ok(())
    }
}

/// A handler that is given a clone of `$log` and runs `$body`.
#[macro_export]
macro_rules! logging {
    ($log:ident, |$($parameter:tt: $kind:ty),*| $body:expr) => {{
        let $log = $log.clone();
        move |$($parameter: $kind),*| {
            let $log = $log.clone();
            async move { Ok::<_, retry_host::BoxError>($body) }
        }
    }};
}
