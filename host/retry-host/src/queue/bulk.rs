//! Goes through the dead letters or the records that a function has now, a page at a time. So
//! memory stays flat, and no transaction is long enough to hold the workers up.

use super::intake::Intake;
use crate::Error;
use crate::store::{EXCHANGE_BYTES, List, ListChange, Listed, Page};
use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;

/// Pages start small, because a search for old letters mostly ends at the first.
const FIRST_PAGE: u32 = 16;
const LARGEST_PAGE: u32 = 1024;

pub(super) struct Pages<'a> {
    intake: &'a Intake,
    /// What is left to read, last first.
    ranges: Vec<Page>,
}

impl<'a> Pages<'a> {
    pub(super) async fn of_all(intake: &'a Intake, list: List) -> Result<Self, Error> {
        let newest = intake.store.backend.last_id(Arc::clone(&intake.function), list).await?;
        Ok(Self { intake, ranges: vec![range(list, 0, newest)] })
    }

    /// Only the dead letters with these request ids.
    pub(super) async fn of_letters(
        intake: &'a Intake,
        request_ids: &BTreeSet<String>,
    ) -> Result<Self, Error> {
        let (Intake { function, store, .. }, mut ids) = (intake, BTreeSet::new());
        for request_id in request_ids {
            ids.extend(store.backend.find_letter(Arc::clone(function), request_id.clone()).await?);
        }
        let ranges = ids.into_iter().rev().map(|id| range(List::DeadLetters, id - 1, id));
        Ok(Self { intake, ranges: ranges.collect() })
    }

    pub(super) async fn next(&mut self) -> Result<Option<Vec<Listed>>, Error> {
        let Intake { function, store, .. } = self.intake;
        while let Some(page) = self.ranges.pop() {
            // The memory store answers at once, so without a yield a caller's loop would keep the
            // workers from running.
            if page.rows > FIRST_PAGE {
                tokio::task::yield_now().await;
            }
            let listed = store.backend.page(Arc::clone(function), page).await?;
            if let Some(last) = listed.last() {
                let rest = Page { after: last.id, rows: LARGEST_PAGE.min(2 * page.rows), ..page };
                self.ranges.extend((rest.after < rest.last).then_some(rest));
                return Ok(Some(listed));
            }
        }
        Ok(None)
    }
}

fn range(list: List, after: i64, up_to: i64) -> Page {
    Page { list, after, last: up_to, rows: FIRST_PAGE, bytes: EXCHANGE_BYTES }
}

/// Redrives or deletes the rows that `choose` accepts, and returns their number.
pub(crate) async fn clear_where(
    intake: &Intake,
    list: List,
    redrive: bool,
    mut choose: impl FnMut(Listed) -> ControlFlow<(), bool>,
) -> Result<u64, Error> {
    let (mut pages, mut cleared) = (Pages::of_all(intake, list).await?, 0);
    while let Some(listed) = pages.next().await? {
        let mut rows = Vec::new();
        let flow = listed.into_iter().try_for_each(|row| {
            let name = (row.id, row.request_id.clone());
            choose(row).map_continue(|is_chosen| rows.extend(is_chosen.then_some(name)))
        });
        cleared += clear(intake, ListChange { list, rows, redrive }).await?;
        if flow.is_break() {
            break;
        }
    }
    Ok(cleared)
}

/// How many of these dead letters are still there. They are in the order of their ids.
pub(super) async fn letters_left(intake: &Intake, letters: &[(i64, String)]) -> Result<u64, Error> {
    let span = letters.first().zip(letters.last());
    let span = span.map(|((first, _), (last, _))| range(List::DeadLetters, first - 1, *last));
    let (mut pages, mut left) = (Pages { intake, ranges: Vec::from_iter(span) }, 0);
    while let Some(listed) = pages.next().await? {
        let names = listed.into_iter().map(|row| (row.id, row.request_id));
        left += names.filter(|name| letters.binary_search(name).is_ok()).count() as u64;
    }
    Ok(left)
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
