//! Whether a refusal is the limiter's business, or a sign of an outage. Times are in seconds.
//!
//! A server that refuses some calls has a limit. One that refuses all of them is down, whichever status
//! it sends, and that is for the breaker and the budget.

use super::known::ROUNDING;

/// An overloaded server is at a limit if it has accepted something within this time.
const LATELY: f64 = 1.0;
/// Or within this many turns of the learnt pace, if that is longer.
const TURNS: f64 = 4.0;
/// A throttle says that there is a limit. That is believed for this long past the first one's hint,
/// which is the longest of the usual windows.
const BELIEF: f64 = 60.0;

/// How a server has turned an attempt away.
#[derive(Clone, Copy)]
pub(crate) enum Refusal {
    /// With the server's hint, or else zero.
    Throttled(std::time::Duration),
    Overloaded,
}

#[derive(Default)]
pub(super) struct Duty {
    /// When the latest success came, and when the latest call that has succeeded began.
    success: Option<(f64, f64)>,
    /// Until when throttles are believed, if there has been one since the last success.
    believed_until: Option<f64>,
}

impl Duty {
    pub(super) fn succeeded(&mut self, call_began: f64, now: f64) {
        let began = self.success.map_or(call_began, |(_, earlier)| earlier.max(call_began));
        *self = Self { success: Some((now, began)), believed_until: None };
    }

    /// `gap` is the time between two turns of the learnt pace, or zero.
    pub(super) fn covers(&mut self, refusal: Refusal, call_began: f64, gap: f64, now: f64) -> bool {
        match refusal {
            Refusal::Throttled(hint) => {
                now <= *self.believed_until.get_or_insert(now + hint.as_secs_f64() + BELIEF)
            }
            Refusal::Overloaded => self.success.is_some_and(|(then, other_began)| {
                // A call that later ones have overtaken is refused for what it is.
                let is_overtaken = other_began + ROUNDING >= call_began;
                now - then <= if is_overtaken { BELIEF } else { LATELY.max(TURNS * gap) }
            }),
        }
    }
}
