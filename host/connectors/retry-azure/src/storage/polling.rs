//! How long to wait before asking an empty queue again. The service has no long poll, and bills
//! each request.

use std::collections::BTreeSet;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

/// Azure's shortest interval.
pub(super) const SHORTEST: Duration = Duration::from_millis(100);
const MOST_REMEMBERED: usize = 1024;

#[derive(Default)]
pub(super) struct Polling(watch::Sender<State>);

#[derive(Default)]
struct State {
    /// Zero while there are messages.
    interval: Duration,
    /// When the messages that this process has put back are visible again.
    returns: BTreeSet<Instant>,
}

impl Polling {
    pub(super) fn found_messages(&self) {
        self.0.send_if_modified(|state| !std::mem::take(&mut state.interval).is_zero());
    }

    pub(super) fn expect_message(&self, after: Duration) {
        self.0.send_modify(|state| {
            state.returns.insert(Instant::now() + after);
            if state.returns.len() > MOST_REMEMBERED {
                state.returns.pop_last();
            }
        });
    }

    /// Waits twice as long as the last time, up to `longest`, or until a message is due back.
    /// `asked_at` is when the request went out that found the queue empty.
    pub(super) async fn found_none(&self, asked_at: Instant, longest: Duration) {
        self.0.send_modify(|state| {
            state.interval = state.interval.saturating_mul(2).min(longest).max(SHORTEST);
            state.returns = state.returns.split_off(&asked_at);
        });
        let (mut changes, began) = (self.0.subscribe(), Instant::now());
        loop {
            let (interval, next) = {
                let state = changes.borrow_and_update();
                (state.interval, state.returns.first().copied())
            };
            // The service's clock may be a little behind, so once a message is due back, the
            // interval starts again from its shortest.
            let due_back = next.filter(|next| *next < began + interval);
            let end = due_back.unwrap_or(began + interval).max(began + SHORTEST);
            if timeout_at(end, changes.changed()).await.is_err() {
                if due_back.is_some() {
                    self.found_messages();
                }
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_interval_doubles_until_a_message_is_found_or_due() {
        let polling = Polling::default();
        let wait = async || {
            let start = Instant::now();
            polling.found_none(start, Duration::from_secs(1)).await;
            start.elapsed().as_millis()
        };
        for millis in [100, 200, 400, 800, 1000, 1000] {
            assert_eq!(wait().await, millis);
        }
        let put_back = async {
            tokio::time::sleep(Duration::from_millis(200)).await;
            polling.expect_message(Duration::from_millis(300));
        };
        assert_eq!(tokio::join!(wait(), put_back).0, 500);
        assert_eq!([wait().await, wait().await, wait().await], [100, 100, 200]);
        polling.found_messages();
        assert_eq!(wait().await, 100);
    }
}
