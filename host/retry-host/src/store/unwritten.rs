//! Writes what this process's workers have left undone.

use super::backend::Backend;
use super::exchange::{EXCHANGE_BYTES, Exchange, Settlement, up_to_bytes};
use super::ledger::Ledger;
use super::local::LocalWorkers;
use super::write::write;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

const MOST_SETTLEMENTS: usize = 4096;

/// Writes the overdue results and releases, and takes departed workers off the store's list. What
/// fails stays with the local workers, for a later sweep.
pub(crate) async fn sweep(backend: &dyn Backend, local: &LocalWorkers) {
    let mut functions = BTreeMap::<Arc<str>, VecDeque<Arc<Settlement>>>::new();
    for (function, result) in local.ledger(Ledger::sweep) {
        functions.entry(function).or_default().push_back(result);
    }
    for (function, mut results) in functions {
        while !results.is_empty() {
            let exchange =
                Exchange { settlements: next_group(&mut results), ..Exchange::new(&function) };
            if write(backend, local, exchange).await.failure.is_some() {
                return;
            }
        }
    }
    let departed = local.departed().clone();
    for worker in departed {
        if backend.leave(local.process, worker).await.is_err() {
            return;
        }
        local.departed().retain(|other| *other != worker);
    }
}

/// Takes as many results as one exchange carries.
pub(crate) fn next_group(results: &mut VecDeque<Arc<Settlement>>) -> Vec<Arc<Settlement>> {
    let oldest = results.iter().take(MOST_SETTLEMENTS);
    let count = up_to_bytes(EXCHANGE_BYTES, oldest, |result| result.bytes()).count();
    results.drain(..count).collect()
}
