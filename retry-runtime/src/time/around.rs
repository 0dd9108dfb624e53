//! The earliest time limit among the attempts that are being polled on this thread.

use super::platform::Instant;
use std::cell::Cell;
use std::time::Duration;

/// A start and a length. They are added only where two limits meet, or a call has failed.
pub(super) type Span = (Instant, Duration);

thread_local! {
    static EARLIEST: Cell<Option<Span>> = const { Cell::new(None) };
}

/// Lets the calls in an attempt see its limit, until this is dropped.
pub struct Shown(Option<Span>);

#[inline]
pub(super) fn show(span: Span) -> Shown {
    let outer = EARLIEST.get();
    if outer.is_none_or(|outer| ends_first(span, outer)) {
        EARLIEST.set(Some(span));
    }
    Shown(outer)
}

impl Drop for Shown {
    #[inline]
    fn drop(&mut self) {
        EARLIEST.set(self.0);
    }
}

#[inline(never)]
fn ends_first(span: Span, other: Span) -> bool {
    end(span).is_some_and(|own| end(other).is_none_or(|other| own < other))
}

pub(super) fn end((start, length): Span) -> Option<Instant> {
    start.checked_add(length)
}

/// When the first of the attempts around this call will be cut.
#[inline]
pub(crate) fn earliest_end() -> Option<Instant> {
    EARLIEST.get().and_then(end)
}
