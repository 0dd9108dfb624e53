//! Notices a server that limits the requests which run at once.
//!
//! No even pace suits such a server, because answers do not come evenly. But it refuses only while
//! enough others run. So with fewer running than at any recent refusal, an attempt need not wait.

use std::collections::VecDeque;

/// It judges by this many refusals. Under a limit on the rate, one of them comes in a small crowd.
const REFUSALS: usize = 8;

#[derive(Default)]
pub(super) struct Crowd {
    /// The attempts that were running when each refused one was sent.
    at_refusals: VecDeque<usize>,
}

impl Crowd {
    pub(super) fn has_room(&self, running: usize) -> bool {
        self.at_refusals.len() == REFUSALS && self.at_refusals.iter().all(|crowd| running < *crowd)
    }

    pub(super) fn refused(&mut self, running: usize) {
        if self.at_refusals.len() == REFUSALS {
            self.at_refusals.pop_front();
        }
        self.at_refusals.push_back(running);
    }
}
