//! Measures the rate at which a server accepts attempts. Times are in seconds.
//!
//! It measures from one refusal to another. The server has nothing saved up at either, so a burst
//! that it allows in between does not mislead.

/// It looks back over this many acceptances, or over this time if that holds more.
const SAMPLE: f64 = 16.0;
const SAMPLE_TIME: f64 = 0.25;
/// A shorter time than this is mostly the error of the clock.
const SHORTEST: f64 = 0.01;
/// The count may be off by one at either end.
const ERROR: f64 = 2.0;

#[derive(Default)]
pub(super) struct Meter {
    accepted: f64,
    time: f64,
    /// The time of the latest refusal that has followed an acceptance, and the acceptances since.
    lap: Option<(f64, f64)>,
}

impl Meter {
    pub(super) fn rate(&self) -> Option<f64> {
        (self.accepted >= 1.0 && self.time > SHORTEST).then(|| self.accepted / self.time)
    }

    /// The rate to go by. A few acceptances may only show how little was sent, so they get the benefit
    /// of the doubt.
    pub(super) fn generous_rate(&self) -> Option<f64> {
        self.rate().map(|rate| rate * (1.0 + (ERROR / self.accepted).powi(2)))
    }

    /// A rate that the server has surely had.
    pub(super) fn least_rate(&self) -> f64 {
        if self.time < SAMPLE_TIME { 0.0 } else { (self.accepted - ERROR) / self.time }
    }

    pub(super) fn accepted(&mut self) {
        if let Some((_, accepted)) = &mut self.lap {
            *accepted += 1.0;
        }
    }

    /// An attempt that was taken for accepted has been refused after all.
    pub(super) fn take_back(&mut self) {
        match &mut self.lap {
            Some((_, accepted)) if *accepted >= 1.0 => *accepted -= 1.0,
            _ => self.accepted = (self.accepted - 1.0).max(0.0),
        }
    }

    pub(super) fn refused(&mut self, at: f64) {
        let (start, accepted) = *self.lap.get_or_insert((at, 0.0));
        if accepted < 1.0 || at < start {
            return;
        }
        let share_needed = |needed: f64, old: f64| if old > 0.0 { needed / old } else { 0.0 };
        let kept = share_needed(SAMPLE - accepted, self.accepted)
            .max(share_needed(SAMPLE_TIME - (at - start), self.time))
            .clamp(0.0, 1.0);
        self.accepted = self.accepted * kept + accepted;
        self.time = self.time * kept + at - start;
        self.lap = Some((at, 0.0));
    }

    /// Leaves out the time since the last refusal, and trusts the rate no more than a single acceptance.
    pub(super) fn doubt(&mut self) {
        self.lap = None;
        if self.accepted > 1.0 {
            (self.accepted, self.time) = (1.0, self.time / self.accepted);
        }
    }
}
