//! Notices calls that are refused for what they are, at any rate.
//!
//! Their retries can fill the line, and then look like an outage. But in an outage the first attempts
//! fail as well.

/// Retries do not get through if this many in a row are refused.
const RETRIES: u32 = 12;
/// They are doomed if this many first attempts have got by them. Once a retry has been accepted it takes
/// one more, for a slow server's few turns may fall to first attempts by chance.
const SPARED: u32 = 2;
/// Those no longer count when this many first attempts in a row are refused.
const OUTAGE: u32 = 6;

/// While first attempts wait, every other turn is theirs. After this many retries in a row, none does.
const ALONE: u32 = 3;

#[derive(Default)]
pub(super) struct Doom {
    refused_retries: u32,
    refused_firsts: u32,
    retries_in_a_row: u32,
    spared: u32,
    has_retry_passed: bool,
}

impl Doom {
    pub(super) fn accepted(&mut self, is_first: bool) {
        self.count(is_first);
        if is_first {
            (self.spared, self.refused_firsts) = (self.spared.saturating_add(1), 0);
        } else {
            (self.spared, self.refused_retries, self.has_retry_passed) = (0, 0, true);
        }
    }

    pub(super) fn refused(&mut self, is_first: bool) {
        self.count(is_first);
        let count = if is_first { &mut self.refused_firsts } else { &mut self.refused_retries };
        *count = count.saturating_add(1);
        if self.refused_firsts >= OUTAGE {
            self.spared = 0;
        }
    }

    fn count(&mut self, is_first: bool) {
        self.retries_in_a_row = if is_first { 0 } else { self.retries_in_a_row.saturating_add(1) };
    }

    /// Whether there is nothing but retries to go by, and some of those get through.
    pub(super) fn retries_must_tell(&self) -> bool {
        self.retries_in_a_row >= ALONE && self.refused_retries < RETRIES
    }

    pub(super) fn retries_are_doomed(&self) -> bool {
        self.refused_retries >= RETRIES && self.spared >= SPARED + u32::from(self.has_retry_passed)
    }
}
