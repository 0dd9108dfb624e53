//! The limits that are known in advance, and the turns under a known rate. Times are in seconds.

/// Times that differ by less than this are the same.
pub(super) const ROUNDING: f64 = 1e-7;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Settings {
    pub max_rate: Option<f64>,
    pub burst: u32,
    pub max_concurrency: Option<usize>,
}

impl Settings {
    #[inline]
    pub(super) fn is_unlimited(self) -> bool {
        self.max_rate.is_none() && self.max_concurrency.is_none()
    }

    fn gap(self) -> f64 {
        self.max_rate.map_or(0.0, f64::recip)
    }
}

/// The time at which a turn is taken.
#[derive(Clone, Copy)]
pub(super) struct Now {
    pub time: f64,
    /// How much of its lateness may be the fault of a timer.
    pub slack: f64,
}

impl Now {
    /// The time from which to space the next turn, if this one was `due` then.
    pub(super) fn counted_as(self, due: f64) -> f64 {
        if (self.time - self.slack..self.time).contains(&due) { due } else { self.time }
    }
}

/// A bucket of `burst` turns, which fills at the known rate.
pub(super) struct KnownRate {
    /// When it will be full again.
    full_at: f64,
}

impl KnownRate {
    pub(super) fn new() -> Self {
        Self { full_at: f64::MIN }
    }

    pub(super) fn next_turn(&self, settings: Settings) -> f64 {
        if settings.max_rate.is_none() {
            return f64::MIN;
        }
        self.full_at - f64::from(settings.burst - 1) * settings.gap()
    }

    /// The earliest turn of an attempt with so many `ahead` of it.
    #[expect(clippy::cast_precision_loss, reason = "no line is that long")]
    pub(super) fn turn_after(&self, ahead: usize, settings: Settings, now: f64) -> f64 {
        Self { full_at: self.full_at.max(now) + ahead as f64 * settings.gap() }.next_turn(settings)
    }

    pub(super) fn take_turn(&mut self, settings: Settings, now: Now) {
        self.full_at = self.full_at.max(now.counted_as(self.next_turn(settings))) + settings.gap();
    }

    pub(super) fn give_back_turn(&mut self, settings: Settings) {
        self.full_at -= settings.gap();
    }

    /// The turns that are missing from the bucket come back at the new rate.
    pub(super) fn reload(&mut self, old: Settings, new: Settings, now: f64) {
        if old.max_rate.is_some() && self.full_at > now {
            let missing = ((self.full_at - now) / old.gap()).ceil();
            let since = self.full_at - missing * old.gap();
            self.full_at = since + missing.min(new.burst.into()) * new.gap();
        }
    }
}
