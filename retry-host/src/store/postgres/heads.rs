//! Remembers where the live rows of a function's queue begin.
//!
//! PostgreSQL keeps the index entries of finished rows until it can vacuum them, which is never
//! while some transaction holds an old snapshot. They lie at the head of the queue, where every
//! claim would walk over them. So a claim starts where the last one ended, and the true head is
//! searched for only as often as that is cheap.

use crate::store::database::micros;
use std::time::Duration;
use tokio::time::Instant;

/// A row can be committed this long after its `due_at` and still be ahead of every claim's start.
const SLACK: Duration = Duration::from_millis(50);
/// A search that is slower than this gets a tenth of the time.
const CHEAP: Duration = Duration::from_millis(2);

/// A `due_at` and an `id`.
pub(super) type Place = (i64, i64);

#[derive(Clone, Copy, Default)]
pub(super) struct Heads {
    pub lanes: [Place; 3],
    next_search: Option<Instant>,
}

impl Heads {
    pub(super) fn search_in(&self) -> Duration {
        self.next_search.map_or(Duration::ZERO, |next| next - Instant::now())
    }

    pub(super) fn searched(&mut self, took: Duration) {
        self.next_search = (took > CHEAP).then(|| Instant::now() + took * 10);
    }

    /// `first` is where the lane's due rows begin, or `None` if it has none left.
    pub(super) fn set(&mut self, lane: usize, first: Option<Place>, now: i64) {
        let recent = (now - micros(SLACK), 0);
        self.lanes[lane] = first.map_or(recent, |first| first.min(recent));
    }
}
