//! Shares a large claim between two connections, because marking the rows is most of what an event
//! costs and PostgreSQL gives a connection one core. The second begins where the first one's rows
//! end, so the two do not contend for them, and the events stay in order.

use super::claim::claim;
use super::heads::Heads;
use super::link::Link;
use crate::store::exchange::{Claim, Exchange, Lane, Order, Request};
use crate::store::row::Situation;
use sqlx::Result;
use tokio::sync::oneshot;

/// The fewest rows that are shared.
const FEWEST: usize = 512;

/// The first connection's end.
pub(super) struct Relay(oneshot::Sender<Remainder>);

/// What is left for the second connection.
pub(super) struct Remainder {
    request: Request,
    heads: Heads,
    situation: Situation,
}

impl Relay {
    /// Whether the exchange asks for so many events that they should be shared.
    pub(super) fn for_exchange(
        exchange: &Exchange,
    ) -> Option<(Self, oneshot::Receiver<Remainder>)> {
        let request = exchange.order.as_ref()?.requests.first()?;
        (exchange.is_divisible() && request.lane == Lane::Event && request.rows >= FEWEST).then(
            || {
                let (sender, remainder) = oneshot::channel();
                (Self(sender), remainder)
            },
        )
    }

    /// Claims a good half of `whole`, as the other connection starts later. If those rows are all
    /// there, it hands the rest on as soon as they are locked. Returns what it asked for too.
    pub(super) async fn claim(
        self,
        db: &mut Link,
        (function, order): (&str, &Order),
        whole: &Request,
        heads: &mut Heads,
        situation: &Situation,
    ) -> Result<(Request, Vec<Claim>)> {
        let half = Request { rows: whole.rows * 5 / 8, ..*whole };
        let hand_on = |claims: &[Claim], heads| {
            let bytes = whole.bytes.saturating_sub(claims.iter().map(Claim::bytes).sum());
            if claims.len() == half.rows && bytes > 0 {
                let request = Request { rows: whole.rows - half.rows, bytes, ..*whole };
                let _ = self.0.send(Remainder { request, heads, situation: situation.clone() });
            }
        };
        Ok((half, claim(db, function, order, &half, heads, situation, hand_on).await?))
    }
}

impl Remainder {
    pub(super) async fn claim(
        self,
        db: &mut Link,
        function: &str,
        order: &Order,
    ) -> Result<(Vec<Claim>, Heads)> {
        let Self { request, mut heads, situation } = self;
        let claims =
            claim(db, function, order, &request, &mut heads, &situation, |_, _| {}).await?;
        Ok((claims, heads))
    }
}
