//! The rate at which attempts go while all is well: what the server accepts, and then ever more.
//!
//! Each acceptance raises it by a share, the gain, and raises the gain too. A refusal takes back the
//! last few steps and most of the gain. So it creeps along a limit that stays, and soon catches one
//! that has gone up.

/// The gain while the limit is only roughly known.
const FIRST_GAIN: f64 = 0.1;
/// With this gain, a refusal comes about once in twenty attempts.
const LEAST_GAIN: f64 = 0.001;
const MOST_GAIN: f64 = 0.5;
/// The gain grows by its own size in about this many acceptances, or in this many seconds.
const PATIENCE: f64 = 7.0;
const PATIENCE_TIME: f64 = 30.0;
/// A refusal divides the gain by this.
const CAUTION: f64 = 8.0;
/// It also takes back this many steps, and at least this share of the pace.
const STEPS_BACK: f64 = 3.0;
const LEAST_CUT: f64 = 0.05;
/// A refusal after this many acceptances shows that the pace was nearly right. After a single one it
/// was not, and falls to what the server accepts.
const NEARLY_RIGHT: f64 = 2.0;

pub(super) struct Pace {
    /// The attempts in a second, once the server's rate has been measured.
    pub rate: Option<f64>,
    gain: f64,
    /// The attempts that were sent before the last cut say nothing of the pace after it.
    cut_at: f64,
}

impl Pace {
    pub(super) fn new(rate: Option<f64>, now: f64) -> Self {
        Self { rate, gain: FIRST_GAIN, cut_at: now }
    }

    /// The time between two attempts, or zero.
    pub(super) fn gap(&self) -> f64 {
        self.rate.map_or(0.0, f64::recip)
    }

    /// Whatever comes after an outage may be another limit.
    pub(super) fn search_anew(&mut self) {
        self.gain = FIRST_GAIN;
    }

    /// All the attempts that go in the `lag` of a refusal share one step, since none of them could have
    /// stopped it.
    pub(super) fn accepted(&mut self, sent_at: f64, lag: f64) {
        let Some(rate) = self.rate.as_mut().filter(|_| sent_at > self.cut_at) else { return };
        let sharers = (*rate * lag).max(1.0);
        *rate *= 1.0 + self.gain / sharers;
        let growth = 1.0 / (sharers + PATIENCE) + rate.recip() / PATIENCE_TIME;
        self.gain = (self.gain * (1.0 + growth)).min(MOST_GAIN);
    }

    /// It never falls below the `measured` rate, whatever the refusals.
    pub(super) fn refused(&mut self, sent_at: f64, run: f64, measured: f64, now: f64) {
        let mut rate = self.rate.unwrap_or(0.0);
        if sent_at > self.cut_at && run > 0.0 {
            rate /= 1.0 + (STEPS_BACK * self.gain).max(LEAST_CUT);
            (self.gain, self.cut_at) = ((self.gain / CAUTION).max(LEAST_GAIN), now);
        }
        let was_far_off = run > 0.0 && run < NEARLY_RIGHT;
        self.rate = Some(if was_far_off { measured } else { rate.max(measured) });
    }
}
