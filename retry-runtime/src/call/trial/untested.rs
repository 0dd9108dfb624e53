//! What stands in for a trial without the feature `test-util`.

#![expect(clippy::inline_always, clippy::unused_self, reason = "nothing is to be left of these")]

use crate::call::plain::Plain;

impl Plain {
    #[inline(always)]
    pub fn loses_reply(&self) -> bool {
        false
    }
}

#[derive(Clone, Default)]
pub struct Trial;

impl Trial {
    pub(crate) const NONE: Self = Self;

    #[cfg(feature = "tower")]
    pub(crate) fn is_wanted() -> bool {
        false
    }

    #[inline(always)]
    pub fn around<F: Future>(self, body: F, _make_error: Self) -> F {
        body
    }

    #[inline(always)]
    pub fn around_blocking<R, F: FnOnce() -> R>(self, body: F, _make_error: Self) -> F {
        body
    }

    #[inline(always)]
    pub(crate) fn started(&mut self) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn no_more_retries(&self) {}

    #[inline(always)]
    pub(crate) fn was_cut(&self) -> bool {
        false
    }

    #[inline(always)]
    pub(crate) fn loses_reply(&self) -> bool {
        false
    }
}
