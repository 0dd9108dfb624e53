//! Goes through the dead letters or the records that a function has now, a page at a time. So
//! memory stays flat, and no transaction is long enough to hold the workers up.

use super::intake::Intake;
use crate::Error;
use crate::store::{EXCHANGE_BYTES, List, ListChange, Listed, Page};
use std::ops::ControlFlow;
use std::sync::Arc;

/// Pages start small, because a search for old letters mostly ends at the first.
const FIRST_PAGE: u32 = 16;
const LARGEST_PAGE: u32 = 1024;

/// Redrives or deletes the rows that `choose` accepts, and returns their number.
pub(crate) async fn clear_where(
    intake: &Intake,
    list: List,
    redrive: bool,
    mut choose: impl FnMut(Listed) -> ControlFlow<(), bool>,
) -> Result<u64, Error> {
    let Intake { function, store, .. } = intake;
    let newest = store.backend.last_id(Arc::clone(function), list).await?;
    let mut page = Page { list, after: 0, last: newest, rows: FIRST_PAGE, bytes: EXCHANGE_BYTES };
    let mut cleared = 0;
    loop {
        let listed = store.backend.page(Arc::clone(function), page).await?;
        let (mut rows, mut is_over) = (Vec::new(), listed.is_empty());
        for row in listed {
            let name = (row.id, row.request_id.clone());
            page.after = row.id;
            match choose(row) {
                ControlFlow::Continue(is_chosen) => rows.extend(is_chosen.then_some(name)),
                ControlFlow::Break(()) => {
                    is_over = true;
                    break;
                }
            }
        }
        cleared += clear(intake, ListChange { list, rows, redrive }).await?;
        if is_over {
            return Ok(cleared);
        }
        page.rows = LARGEST_PAGE.min(2 * page.rows);
        // The memory store answers at once, so without a yield this loop would keep the workers
        // from running.
        tokio::task::yield_now().await;
    }
}

pub(super) async fn clear(
    Intake { function, store, .. }: &Intake,
    change: ListChange,
) -> Result<u64, Error> {
    if change.rows.is_empty() {
        return Ok(0);
    }
    let redrive = change.redrive;
    let cleared = store.backend.clear(Arc::clone(function), change).await?;
    if redrive {
        store.wake(function);
    }
    Ok(cleared)
}
