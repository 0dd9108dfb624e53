//! Runs fewer attempts while the handler reports throttles.

use std::time::Duration;
use tokio::time::Instant;

const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// How long every attempt must have been throttled before the invoker pauses between attempts.
const PAUSE_AFTER: Duration = Duration::from_secs(2);

/// What an attempt says about the handler's load.
#[derive(Clone, Copy)]
pub(super) enum Load {
    /// The attempt says nothing: it did not run, or it repeats the throttle of an event that may be
    /// the only one that is throttled.
    Unknown,
    Coping,
    /// With the wait that the event was given.
    Throttled(Duration),
}

/// How many attempts may run. While at least half of the recent attempts were throttled, each
/// throttle halves that number. Any other result adds one back. When fewer were throttled, a
/// throttle delays only its own event.
pub(super) struct Window {
    size: usize,
    most: usize,
    /// A bit for each of the last 64 results, set for a throttle.
    recent: u64,
    throttled_since: Option<Instant>,
    closed_until: Option<Instant>,
}

impl Window {
    pub(super) fn new(most: usize) -> Self {
        Self { size: most, most, recent: 0, throttled_since: None, closed_until: None }
    }

    pub(super) fn note(&mut self, load: Load) {
        match load {
            Load::Unknown => {}
            Load::Coping => {
                (self.recent, self.throttled_since) = (self.recent << 1, None);
                self.size = self.size.saturating_add(1).min(self.most);
            }
            Load::Throttled(wait) => {
                self.recent = self.recent << 1 | 1;
                let since = *self.throttled_since.get_or_insert_with(Instant::now);
                if self.is_strained() && self.size > 1 {
                    self.size /= 2;
                } else if self.is_strained() && since.elapsed() >= PAUSE_AFTER {
                    // The pause is never longer than the event's own wait, so it does not delay
                    // that event's retry.
                    self.closed_until = Some(Instant::now() + wait.min(LONGEST_PAUSE));
                }
            }
        }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn is_strained(&self) -> bool {
        self.recent.count_ones() >= u64::BITS / 2
    }

    pub(super) fn closed_until(&self) -> Option<Instant> {
        self.closed_until.filter(|until| *until > Instant::now())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const THROTTLED: Load = Load::Throttled(Duration::from_secs(1));

    #[tokio::test(start_paused = true)]
    async fn it_narrows_only_while_half_of_the_last_64_results_are_throttles() {
        let mut window = Window::new(16);
        (0..31).for_each(|_| window.note(THROTTLED));
        tokio::time::advance(PAUSE_AFTER).await;
        assert_eq!((window.size(), window.is_strained()), (16, false));
        window.note(THROTTLED);
        assert_eq!((window.size(), window.closed_until()), (8, None));

        (0..32).for_each(|_| window.note(Load::Coping));
        assert_eq!((window.size(), window.is_strained()), (16, true));
        window.note(Load::Coping);
        assert!(!window.is_strained());
    }

    #[tokio::test(start_paused = true)]
    async fn it_pauses_only_after_many_throttles_over_two_seconds() {
        let (mut quick, mut few) = (Window::new(1), Window::new(1));
        (0..64).for_each(|_| quick.note(THROTTLED));
        few.note(THROTTLED);
        assert_eq!(quick.closed_until(), None);
        tokio::time::advance(PAUSE_AFTER).await;
        quick.note(THROTTLED);
        few.note(THROTTLED);
        let pauses = [quick.closed_until(), few.closed_until()];
        assert_eq!(pauses, [Some(Instant::now() + LONGEST_PAUSE), None]);
    }
}
