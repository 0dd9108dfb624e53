//! Takes the finished events out of a large exchange, to be removed on a second connection while
//! the first one claims. PostgreSQL gives a connection one core, which is what limits a quick
//! handler. Two claims at once would gain nothing, because they contend for the same pages.

use super::heads::Heads;
use super::link::Link;
use super::queue::finish;
use super::settle::settle;
use crate::store::exchange::{Exchange, Outcome, Settlement};
use sqlx::Result;
use std::sync::Arc;

/// The fewest removals that are split off. With fewer, the second commit costs more than the second
/// core saves.
const FEWEST: usize = 256;

pub(super) struct Removals {
    function: Arc<str>,
    settlements: Vec<Arc<Settlement>>,
}

impl Removals {
    /// Returns the rest of the exchange too.
    ///
    /// One part may fail while the other commits. That does no harm to results, which can be sent
    /// twice, nor to claims, which an audit finds. But new events would be stored twice, and a
    /// release must not get ahead of a late result for the same lease.
    pub(super) fn split(exchange: &Exchange) -> Option<(Self, Exchange)> {
        if exchange.order.is_none() || !exchange.arrivals.is_empty() || exchange.releases_rows() {
            return None;
        }
        let is_removal = |row: &Arc<Settlement>| matches!(row.outcome, Outcome::Remove);
        if exchange.settlements.iter().filter(|row| is_removal(row)).count() < FEWEST {
            return None;
        }
        let (settlements, others): (Vec<_>, _) =
            exchange.settlements.iter().cloned().partition(is_removal);
        let (function, order) = (Arc::clone(&exchange.function), exchange.order.clone());
        let rest = Exchange { settlements: others, order, ..Exchange::new(&function) };
        Some((Self { function, settlements }, rest))
    }

    /// Returns the number of rows removed. This connection finishes sooner, so it also searches
    /// behind the heads, which the claim on the other connection leaves out.
    pub(super) async fn apply(self, db: &mut Link, heads: &mut Heads) -> Result<i64> {
        let removed = settle(db, &self.settlements, 0).await?;
        heads.look_behind(db, &self.function).await?;
        finish(db, &self.function, -removed, Vec::new(), 0).await?;
        Ok(removed)
    }
}
