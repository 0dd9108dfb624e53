//! Makes an exchange, and tells the ledger and the other workers what came of it. An exchange that
//! the store refuses is split into smaller ones, so that one bad row cannot stop the others.

use super::backend::Backend;
use super::exchange::{Admission, Exchange, Grant, Lane, Settlement};
use super::local::LocalWorkers;
use crate::Error;
use crate::report::{self, Subject};
use std::sync::Arc;

#[derive(Default)]
pub(crate) struct Written {
    /// One for each arrival.
    pub admissions: Vec<Result<Admission, Error>>,
    /// The settlements to send again. One that the store refused is left to the ledger.
    pub unwritten: Vec<Arc<Settlement>>,
    /// One for each request, or none at all.
    pub grants: Vec<Grant>,
    pub backlog: Option<u64>,
    /// The store could not be used at all.
    pub failure: Option<Error>,
    /// Why the store refused a settlement.
    pub refusal: Option<Error>,
}

pub(crate) async fn write(
    backend: &dyn Backend,
    local: &LocalWorkers,
    exchange: Exchange,
) -> Written {
    let mut written = Written::default();
    let mut parts = vec![Arc::new(exchange)];
    while let Some(part) = parts.pop() {
        let answer = match written.failure.clone() {
            Some(failure) => Err(failure),
            None => backend.exchange(Arc::clone(&part)).await,
        };
        match answer {
            Ok(mut reply) => {
                conclude(local, &part, &mut reply.grants);
                for request_id in &reply.too_late {
                    report::success_too_late(&part.function, request_id);
                }
                spread_news(backend, local, &part, &reply.admissions, &reply.grants);
                written.admissions.extend(reply.admissions.into_iter().map(Ok));
                (written.grants, written.backlog) = (reply.grants, Some(reply.backlog));
            }
            Err(error) => {
                if let Some(order) = &part.order {
                    local.conclude(|ledger, now| ledger.failed(order.token, now));
                }
                match split(&part).filter(|_| error.is_refusal()) {
                    Some(smaller) => parts.extend(smaller.into_iter().rev().map(Arc::new)),
                    None => written.note_failure(local, &part, error),
                }
            }
        }
    }
    written
}

fn conclude(local: &LocalWorkers, exchange: &Exchange, grants: &mut [Grant]) {
    let may_start = local.conclude(|ledger, now| {
        for settlement in &exchange.settlements {
            ledger.written(settlement);
        }
        let claims = grants.iter().flat_map(|grant| &grant.claims);
        let order = exchange.order.as_ref();
        order.is_none_or(|order| ledger.claimed(order.token, &exchange.function, claims, now))
    });
    if !may_start {
        for grant in grants {
            grant.claims.clear();
        }
    }
}

fn spread_news(
    backend: &dyn Backend,
    local: &LocalWorkers,
    exchange: &Exchange,
    admissions: &[Admission],
    grants: &[Grant],
) {
    let has_stored = admissions.contains(&Admission::Stored);
    if has_stored || !exchange.settlements.is_empty() {
        local.wake(&exchange.function, exchange.order.as_ref().map(|order| order.worker));
    }
    let requests = exchange.order.iter().flat_map(|order| &order.requests);
    let took_all = (requests.zip(grants))
        .any(|(request, grant)| request.lane == Lane::Event && !request.is_met_by(&grant.claims));
    if exchange.releases_rows() || (has_stored && !took_all) {
        backend.announce(&exchange.function);
    }
}

/// Smaller exchanges that write the same rows in the same order, and claim nothing. `None` if
/// there is no smaller one.
fn split(exchange: &Exchange) -> Option<Vec<Exchange>> {
    let Exchange { settlements, arrivals, .. } = exchange;
    let rows = settlements.len() + arrivals.len();
    if rows == 0 || (rows == 1 && exchange.order.is_none()) {
        return None;
    }
    let empty = || Exchange { records: exchange.records, ..Exchange::new(&exchange.function) };
    let half = rows.div_ceil(2);
    let settling =
        settlements.chunks(half).map(|rows| Exchange { settlements: rows.into(), ..empty() });
    let arriving = arrivals.chunks(half).map(|rows| Exchange { arrivals: rows.into(), ..empty() });
    Some(settling.chain(arriving).collect())
}

impl Written {
    fn note_failure(&mut self, local: &LocalWorkers, exchange: &Exchange, error: Error) {
        let Exchange { function, settlements, arrivals, .. } = exchange;
        if self.failure.is_none() {
            report::backend_failed(function, Subject::default(), "store", &error.to_string());
        }
        let letters = settlements.iter().filter(|row| row.dead_letter.is_some()).count();
        report::dead_letters_failed(function, letters);
        self.admissions.extend(arrivals.iter().map(|_| Err(error.clone())));
        match (error.is_refusal(), &settlements[..], arrivals.len()) {
            (true, [refused], 0) => {
                local.conclude(|ledger, now| ledger.refused(refused, now));
                self.refusal = Some(error);
            }
            (true, [], 1) => {}
            _ => {
                self.unwritten.extend_from_slice(settlements);
                self.failure = Some(error);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::exchange::{Arrival, Limits, NewEvent};
    use super::*;
    use std::time::Duration;

    #[test]
    fn the_parts_of_an_exchange_still_meet_the_record_capacity() {
        let arrival = Arc::new(Arrival {
            events: vec![NewEvent { request_id: String::new(), payload: Vec::new() }],
            limits: Limits { capacity: 100, record_capacity: Some(5) },
            delay: Duration::ZERO,
            key: None,
            refusal: None,
        });
        let whole =
            Exchange { arrivals: vec![arrival; 2], records: 5, ..Exchange::new(&"f".into()) };
        let admit = |part: &Exchange| part.admit(5, [].into());
        let admissions: Vec<_> = split(&whole).unwrap().iter().map(admit).collect();
        assert_eq!(admissions, [[Admission::Full], [Admission::Full]]);
    }
}
