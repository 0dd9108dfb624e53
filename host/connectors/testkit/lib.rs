//! What the connectors' tests and their benchmark share. `scripts/with-brokers` starts the servers.

#![allow(
    clippy::missing_panics_doc,
    clippy::must_use_candidate,
    missing_docs,
    reason = "it is for tests"
)]

pub mod azurite;
#[cfg(doctest)]
mod manual;
pub mod moto;
pub mod rabbit;

use retry_host::QueueSource;
use std::time::Duration;

/// How long a test's source hides a message.
pub const VISIBILITY: Duration = Duration::from_secs(3);

/// A queue of one test, seen from beside the trigger.
#[expect(async_fn_in_trait, reason = "no caller spawns these")]
pub trait Broker: Sized {
    type Source: QueueSource;

    /// Makes a queue, or opens the one that another process has made.
    async fn named(name: &str) -> Self;

    async fn create() -> Self {
        Self::named(&fresh_name()).await
    }

    /// The server's host and port.
    fn address(&self) -> String;

    /// A source that reaches the server at this host and port.
    fn source_via(&self, address: &str) -> Self::Source;

    fn source(&self) -> Self::Source {
        self.source_via(&self.address())
    }

    async fn send(&self, bodies: &[String]);

    /// Whether the queue holds no message, not even a hidden one.
    async fn is_empty(&self) -> bool;

    /// Takes what is in the poison queue.
    async fn take_poisoned(&self) -> Vec<String>;
}

pub fn fresh_name() -> String {
    format!("q{}", fastrand::u64(1000..))
}

/// A variable that `scripts/with-brokers` sets.
pub fn setting(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set; run this through scripts/with-brokers"))
}

/// The host and port of the server whose URL is in this variable. It must be on loopback.
pub fn address_in(name: &str) -> String {
    let text = setting(name);
    let start = text.find("127.0.0.1:").unwrap_or_else(|| panic!("{name} must name 127.0.0.1"));
    text[start..].split(['/', ';']).next().unwrap().to_owned()
}

/// Asks until there is an answer. The limit only turns a hang into a failure.
pub async fn eventually<T>(mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let asking = async {
        loop {
            match ask().await {
                Some(answer) => return answer,
                None => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(120), asking).await.expect("it never happened")
}
