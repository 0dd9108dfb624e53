//! Takes the finished events out of a large exchange, to be removed on a second connection while
//! the first one claims. PostgreSQL gives a connection one core, which is what limits a quick
//! handler.

use super::heads::Heads;
use super::link::Link;
use super::queue::add_to_backlog;
use super::settle::settle;
use crate::store::exchange::{Exchange, Outcome, Settlement};
use crate::store::row::Settled;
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
    pub(super) fn split(exchange: &Exchange) -> Option<(Self, Exchange)> {
        if !exchange.is_divisible() {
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

    /// Returns the number of rows removed, and the successes that came too late. This connection
    /// finishes sooner, so it also searches behind the heads, which the other leaves out.
    pub(super) async fn apply(
        self,
        db: &mut Link,
        heads: &mut Heads,
    ) -> Result<(i64, Vec<String>)> {
        let Settled { removed, too_late, .. } = settle(db, &self.settlements, 0).await?;
        heads.look_behind(db, &self.function).await?;
        add_to_backlog(db, &self.function, -removed);
        Ok((removed, too_late))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::exchange::{Arrival, Claim, Lane, Limits, Order, WorkerSettings};
    use std::time::Duration;

    /// An exchange that claims, and has one retry among so many removals.
    fn exchange(removals: usize) -> Exchange {
        let claim = Claim::of_size(0);
        let removal = Arc::new(claim.lease.settle(Outcome::Remove));
        let mut settlements = vec![removal; removals];
        settlements.push(Arc::new(claim.put_back(Lane::Event, Duration::ZERO, String::new())));
        let order = Some(Order {
            worker: 1,
            token: 1,
            requests: Vec::new(),
            settings: WorkerSettings::default(),
        });
        Exchange { settlements, order, ..Exchange::new(&"f".into()) }
    }

    #[test]
    fn many_removals_are_split_off_and_nothing_else() {
        let (removals, rest) = Removals::split(&exchange(FEWEST)).unwrap();
        assert_eq!((removals.settlements.len(), rest.settlements.len()), (FEWEST, 1));
        assert!(rest.order.is_some() && Removals::split(&exchange(FEWEST - 1)).is_none());
    }

    #[test]
    fn an_exchange_stays_whole_if_it_adds_or_releases_rows_or_claims_none() {
        let [mut adding, mut releasing, mut ending] = [FEWEST; 3].map(exchange);
        let (limits, delay) = (Limits::DEFAULT, Duration::ZERO);
        adding.arrivals.push(Arc::new(Arrival {
            events: Vec::new(),
            limits,
            delay,
            key: None,
            refusal: None,
        }));
        releasing.settlements.push(Arc::new(Claim::of_size(0).release()));
        ending.order = None;
        assert!([adding, releasing, ending].iter().all(|whole| Removals::split(whole).is_none()));
    }
}
