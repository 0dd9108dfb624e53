//! The rule for declaring another process dead. It does no I/O, and compares no two clocks.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

pub(super) const INTERVAL: Duration = Duration::from_secs(1);

/// A process is watched once its last heartbeat is this old.
pub(in crate::store) const QUIET: Duration = Duration::from_millis(1500);

/// How long a process is watched before it is declared dead. In this time a living one notices a
/// silent connection and makes a new one.
const WATCH: Duration = Duration::from_millis(4500);

/// A longer gap between two of our own heartbeats was an outage, which the others may have shared.
const LONGEST_GAP: Duration = Duration::from_millis(2500);

/// A process, and the store's time at its last heartbeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::store) struct Pulse {
    pub process: i64,
    pub seen_at: i64,
}

#[derive(Default)]
pub(super) struct Watch {
    last_contact: Option<Instant>,
    /// The quiet processes, and since when we have seen each so without a break.
    quiet: BTreeMap<Pulse, Instant>,
}

impl Watch {
    /// Notes the answer to a heartbeat, and returns the processes that are dead.
    pub(super) fn answered(&mut self, quiet: Vec<Pulse>, now: Instant) -> Vec<Pulse> {
        if self.last_contact.replace(now).is_none_or(|last| now - last > LONGEST_GAP) {
            self.quiet.clear();
        }
        let since = |pulse| (pulse, self.quiet.get(&pulse).copied().unwrap_or(now));
        self.quiet = quiet.into_iter().map(since).collect();
        let dead = self.quiet.iter().filter(|(_, since)| now - **since >= WATCH);
        dead.map(|(pulse, _)| *pulse).collect()
    }

    pub(super) fn unanswered(&mut self) {
        self.last_contact = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds, of those given, at which a process that is quiet throughout counts as dead.
    /// `None` is a heartbeat that failed. The second number is the other's last heartbeat.
    fn verdicts(beats: impl IntoIterator<Item = Option<(u64, i64)>>) -> Vec<u64> {
        let (mut watch, origin, mut dead) = (Watch::default(), Instant::now(), Vec::new());
        for beat in beats {
            let Some((second, seen_at)) = beat else {
                watch.unanswered();
                continue;
            };
            let now = origin + Duration::from_secs(second);
            if !watch.answered(vec![Pulse { process: 1, seen_at }], now).is_empty() {
                dead.push(second);
            }
        }
        dead
    }

    fn steady(seconds: std::ops::Range<u64>) -> impl Iterator<Item = Option<(u64, i64)>> {
        seconds.map(|second| Some((second, 0)))
    }

    #[test]
    fn a_process_is_dead_after_five_seconds_of_unbroken_watch() {
        assert_eq!(verdicts(steady(0..7)), [5, 6]);
    }

    #[test]
    fn a_failure_a_gap_or_a_heartbeat_starts_the_watch_again() {
        assert_eq!(verdicts(steady(0..4).chain([None]).chain(steady(4..10))), [9]);
        assert_eq!(verdicts(steady(0..4).chain(steady(6..12))), [11]);
        assert_eq!(verdicts(steady(0..4).chain((4..10).map(|second| Some((second, 1))))), [9]);
    }
}
