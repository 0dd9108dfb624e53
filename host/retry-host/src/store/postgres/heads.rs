//! Remembers where the live rows of a function's queue begin.
//!
//! PostgreSQL keeps the index entries of finished rows until it can vacuum them, which is never
//! while some transaction holds an old snapshot. They lie at the head of the queue, where every
//! claim would walk over them. So a claim starts where the last one ended. A row can still appear
//! behind that place, when it is given back or committed late, so there is also a search for such
//! rows. It runs with each claim while it is quick, and less often when it is slow.

use super::link::Link;
use crate::store::database::micros;
use sqlx::{Result, query};
use std::time::Duration;
use tokio::time::Instant;

/// A claim starts at least this far in the past, so that it still finds a row that was committed up
/// to this long after its `due_at`.
const SLACK: Duration = Duration::from_millis(50);
/// After a search that is slower than this, the next one waits ten times as long as the search
/// took.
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

    /// If a search is due, replaces each place with that of the first row behind it. A lane
    /// without one gets the end of the queue.
    pub(super) async fn look_behind(&mut self, db: &mut Link, function: &str) -> Result<()> {
        let (due_ats, ids): (Vec<i64>, Vec<i64>) = self.lanes.into_iter().unzip();
        self.lanes = [(i64::MAX, 0); 3];
        if !self.search_in().is_zero() {
            return Ok(());
        }
        let search = query(
            "SELECT found.* FROM unnest($2::bigint[], $3::bigint[]) WITH ORDINALITY AS head (due_at, id, number), LATERAL (
                 SELECT lane, due_at, id FROM retry_queue q WHERE function = $1 AND lane = number - 1
                     AND q.due_at <= head.due_at AND (q.due_at, q.id) < (head.due_at, head.id)
                 ORDER BY q.due_at, q.id LIMIT 1
             ) AS found",
        );
        let started = Instant::now();
        let rows: Vec<(i16, i64, i64)> =
            db.rows(search.bind(function).bind(due_ats).bind(ids)).await?;
        self.searched(started.elapsed());
        for (lane, due_at, id) in rows {
            self.lanes[usize::from(lane.unsigned_abs())] = (due_at, id);
        }
        Ok(())
    }

    /// Moves the heads back to what `look_behind` has found.
    pub(super) fn include(&mut self, found: Self) {
        self.next_search = found.next_search;
        for (head, found) in self.lanes.iter_mut().zip(found.lanes) {
            *head = found.min(*head);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_slow_search_is_followed_by_a_rest() {
        let mut heads = Heads::default();
        let rests = [1, 2, 30].map(|took| {
            heads.searched(Duration::from_millis(took));
            heads.search_in().as_millis()
        });
        assert_eq!(rests, [0, 0, 300]);
    }

    #[test]
    fn a_head_is_never_past_a_row_that_may_be_live() {
        let mut heads = Heads::default();
        for (lane, first) in [Some((7, 1)), Some((999_000, 2)), None].into_iter().enumerate() {
            heads.set(lane, first, 1_000_000);
        }
        assert_eq!(heads.lanes, [(7, 1), (950_000, 0), (950_000, 0)]);
        heads.include(Heads { lanes: [(8, 0), (3, 4), (i64::MAX, 0)], next_search: None });
        assert_eq!(heads.lanes, [(7, 1), (3, 4), (950_000, 0)]);
    }
}
