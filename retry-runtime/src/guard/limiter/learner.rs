//! Learns the rate that a server allows from its throttles. It is told the time, in seconds.
//!
//! ```text
//! Watching --a hint, or many throttles--> Pacing --lone throttles at ever lower rates--> Watching
//! ```

/// It begins to pace when this many of the last 32 results were throttles.
const MANY_THROTTLES: u32 = 10;
/// The throttles have stopped when there has been none for this long, in seconds.
const CALM: f64 = 60.0;
const FIRST_RATE: f64 = 16.0;
const LOWEST_RATE: f64 = 0.5;
/// What is left of the rate after the first cut, which follows a fast climb, and after a later one.
const FIRST_CUT: f64 = 0.6;
const CUT: f64 = 0.85;
/// A throttle is lone after this many successes.
const LONE: u32 = 3;
/// After this many cuts that did not help, the rate is not the cause of the throttles.
const UNEXPLAINED: u32 = 3;

#[derive(Default)]
pub(super) struct Learner {
    pace: Option<Pace>,
    /// Numbers the cuts. A throttle of an attempt that began before the last one says nothing new.
    generation: u32,
    /// The last 32 results, with a bit set for each throttle.
    results: u32,
    /// The successes of about the last second, as of `counted_at`.
    successes: f64,
    counted_at: f64,
    /// The successes since the latest throttle.
    run: u32,
    /// The end of the latest throttle's hint.
    throttled_at: Option<f64>,
    /// Whether it has found that slowing down does not help. A hint then concerns only its own call.
    is_futile: bool,
    /// How often that finding was wrong. Each time it asks for more evidence.
    mistakes: u32,
}

struct Pace {
    rate: f64,
    /// The rate before the last cut.
    peak: Option<f64>,
    /// Against a limit, each cut makes the run of successes up to the next throttle longer. These
    /// are the longest run since the rate was last at its peak, and how many later ones were shorter.
    longest_run: u32,
    unexplained: u32,
    /// Whether the last cut came with a hint, whose pause makes a throttle dear.
    is_hinted: bool,
}

impl Learner {
    /// The attempts that may begin in a second, while it paces them.
    pub(super) fn rate(&self) -> Option<f64> {
        self.pace.as_ref().map(|pace| pace.rate)
    }

    pub(super) fn generation(&self) -> u32 {
        self.generation
    }

    /// Whether it has seen no throttle lately, and so needs to hear of no success.
    pub(super) fn is_idle(&self) -> bool {
        self.throttled_at.is_none()
    }

    pub(super) fn keep_under(&mut self, max_rate: Option<f64>) {
        if let (Some(pace), Some(max_rate)) = (&mut self.pace, max_rate) {
            pace.rate = pace.rate.min(max_rate);
        }
    }

    pub(super) fn forget_if_calm(&mut self, now: f64) {
        if self.throttled_at.is_some_and(|then| now - then >= CALM) {
            *self = Self { generation: self.generation.wrapping_add(1), ..Self::default() };
        }
    }

    /// The rate rises only for an attempt that it has held back, so it never runs far ahead of the
    /// demand. It rises slowly near the last peak, where the limit is likely to be.
    pub(super) fn succeeded(&mut self, now: f64, was_held_back: bool) {
        self.count(now, false);
        let Some(Pace { rate, peak, longest_run, unexplained, is_hinted }) = &mut self.pace else {
            return;
        };
        let Some(peak) = *peak else { return *rate += 1.0 };
        if *rate >= 0.97 * peak {
            (*longest_run, *unexplained) = (0, 0);
        }
        if was_held_back {
            *rate += match *rate / peak {
                ..0.93 => 0.05,
                ..1.01 if *is_hinted => 0.014,
                ..1.01 => 0.04,
                ..1.08 => 0.1,
                ..1.3 => 0.4,
                _ => 0.8,
            };
        }
    }

    /// Hears of a throttle of an attempt of that `generation`, with a hint of so many seconds, or 0.
    /// Returns whether the hint is to pause every attempt.
    pub(super) fn throttled(&mut self, now: f64, generation: u32, hint: f64) -> bool {
        let run = self.run;
        self.count(now, true);
        self.throttled_at = Some(self.throttled_at.unwrap_or(now).max(now + hint));
        let are_many = self.results.count_ones() >= MANY_THROTTLES;
        match &mut self.pace {
            None if are_many || hint > 0.0 && !self.is_futile => {
                let rate = self.successes.max(FIRST_RATE);
                self.pace = Some(Pace {
                    rate,
                    peak: None,
                    longest_run: 0,
                    unexplained: 0,
                    is_hinted: false,
                });
                self.mistakes += u32::from(std::mem::take(&mut self.is_futile));
            }
            None => return false,
            Some(_) if generation != self.generation => return true,
            Some(pace) => {
                if are_many {
                    (pace.longest_run, pace.unexplained) = (0, 0);
                } else if pace.peak.is_some() {
                    pace.unexplained +=
                        u32::from(run >= LONE && run < pace.longest_run - pace.longest_run / 10);
                    pace.longest_run = pace.longest_run.max(run);
                }
                pace.is_hinted = hint > 0.0;
                let cut = if pace.peak.replace(pace.rate).is_none() { FIRST_CUT } else { CUT };
                // Far above the limit, what gets through is the better guide.
                let most = if are_many { self.successes.max(pace.rate / 2.0) } else { f64::MAX };
                pace.rate = (pace.rate * cut).min(most).max(LOWEST_RATE);
                if pace.unexplained >= UNEXPLAINED + self.mistakes {
                    (self.pace, self.is_futile) = (None, true);
                }
            }
        }
        self.generation = self.generation.wrapping_add(1);
        self.pace.is_some()
    }

    fn count(&mut self, now: f64, is_throttle: bool) {
        self.results = self.results << 1 | u32::from(is_throttle);
        self.run = if is_throttle { 0 } else { self.run.saturating_add(1) };
        let kept = (self.counted_at - now).min(0.0).exp();
        (self.successes, self.counted_at) = (self.successes * kept + f64::from(!is_throttle), now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Learner {
        fn succeed(&mut self, times: u32) {
            (0..times).for_each(|_| self.succeeded(0.0, false));
        }

        fn throttle(&mut self, now: f64, hint: f64) -> bool {
            self.throttled(now, self.generation(), hint)
        }

        fn shown(&self) -> String {
            self.rate().map_or("none".into(), |rate| format!("{rate:.3}"))
        }

        /// How many of these runs of successes, each with a throttle after it, end the pacing.
        fn runs_to_stop(&mut self, runs: &[u32]) -> Option<usize> {
            let stops = |run: &u32| {
                self.succeed(*run);
                !self.throttle(0.0, 0.0)
            };
            runs.iter().position(stops).map(|index| index + 1)
        }
    }

    fn cut_from_100(hint: f64) -> Learner {
        let mut learner = Learner::default();
        learner.throttle(0.0, 1.0);
        learner.succeed(84);
        learner.throttle(0.0, hint);
        learner
    }

    #[test]
    fn the_rate_climbs_slowest_near_the_peak_and_only_for_attempts_that_it_held_back() {
        for (rate, hint, next) in [
            (92.0, 0.0, "92.050"),
            (94.0, 0.0, "94.040"),
            (94.0, 1.0, "94.014"),
            (102.0, 1.0, "102.100"),
            (109.0, 0.0, "109.400"),
            (131.0, 0.0, "131.800"),
        ] {
            let mut learner = cut_from_100(hint);
            learner.pace.as_mut().unwrap().rate = rate;
            learner.succeeded(0.0, false);
            learner.succeeded(0.0, true);
            assert_eq!(learner.shown(), next);
        }
    }

    #[test]
    fn only_an_attempt_that_began_after_a_cut_makes_another() {
        let mut learner = cut_from_100(0.0);
        assert!(learner.throttled(0.0, learner.generation() - 1, 0.0));
        assert_eq!(learner.shown(), "60.000");
        learner.throttle(0.0, 0.0);
        assert_eq!(learner.shown(), "51.000");
        learner.keep_under(Some(20.0));
        assert_eq!(learner.shown(), "20.000");
    }

    #[test]
    fn under_many_throttles_the_rate_follows_what_gets_through_but_at_most_halves() {
        let mut learner = Learner::default();
        learner.succeed(200);
        let mut rate_after = |throttles, now| {
            (0..throttles).for_each(|_| _ = learner.throttle(now, 0.0));
            learner.shown()
        };
        // A success weighs 1/e after a second.
        assert_eq!(rate_after(10, 1.0), "73.576");
        assert_eq!(rate_after(1, 1.0), "44.146");
        assert_eq!(rate_after(1, 2.0), "27.067");
        assert_eq!(rate_after(1, 20.0), "13.534");
        assert_eq!(rate_after(9, 20.0), "0.500");
    }

    #[test]
    fn three_cuts_that_do_not_help_end_the_pacing_and_after_a_mistake_four() {
        // A run counts if it is lone, and over a tenth shorter than the longest.
        let mut learner = cut_from_100(0.0);
        assert_eq!(learner.runs_to_stop(&[40, 36, 2, 35, 3, 38, 35]), Some(7));
        assert!(!learner.throttle(0.0, 5.0));
        while !learner.throttle(0.0, 0.0) {}
        assert_eq!(learner.runs_to_stop(&[40, 40, 20, 20, 20, 20]), Some(6));
    }

    #[test]
    fn a_return_to_the_peak_clears_the_evidence_against_pacing() {
        for (share, stop) in [(0.96, Some(1)), (0.98, None)] {
            let mut learner = cut_from_100(0.0);
            assert_eq!(learner.runs_to_stop(&[40, 20, 20]), None);
            let pace = learner.pace.as_mut().unwrap();
            pace.rate = share * pace.peak.unwrap();
            assert_eq!(learner.runs_to_stop(&[20]), stop);
        }
    }

    #[test]
    fn the_calm_minute_begins_when_the_hint_ends_and_outdates_running_attempts() {
        let mut learner = Learner::default();
        learner.throttle(5.0, 30.0);
        let running = learner.generation();
        learner.forget_if_calm(94.9);
        assert!(!learner.is_idle());
        learner.forget_if_calm(95.0);
        assert!(learner.is_idle());
        learner.throttle(96.0, 1.0);
        learner.throttled(96.0, running, 1.0);
        assert_eq!(learner.shown(), "16.000");
    }
}
