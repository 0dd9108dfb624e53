//! Chooses the runs of `every_fault`, and judges how each has ended.

use super::reach::{Rule, locked};
use super::run::{Mishap, Point, Run, Seen};
use super::watchdog::Watchdog;
use super::{inject, message};
use crate::report::text::panic_message;
use crate::time::platform::spawns_on_other_threads;
use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::io::{self, Write};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;
use std::{env, mem, thread};

/// The variable that names one fault, to run it alone.
pub(super) const VARIABLE: &str = "RETRY_FAULT";
/// Of more faults than this, a sample is run.
const MOST_FAULTS: usize = 1000;
const SEED: u64 = 1;

/// A run is taken for endless once it has used this many times the time or the attempts of the first run,
/// and the spare ones below.
const TIMES_THE_FIRST: u32 = 10;
const SPARE_TIME: Duration = Duration::from_secs(10);
const SPARE_ATTEMPTS: u32 = 10_000;
/// The first run has no time limit, and this one for the attempts of a call.
const MOST_ATTEMPTS_AT_FIRST: u32 = 1_000_000;

pub(super) struct Search {
    /// The text of each point that is yet to get its run. The first run has none, or that of `VARIABLE`.
    targets: VecDeque<Option<String>>,
    /// Set once the test has passed without a fault.
    first: Option<First>,
    /// The lost replies whose runs never came to them. How often an attempt waits may well vary, so
    /// cuts are not counted.
    missed: usize,
    /// The test's name, if its thread has that.
    test: Option<String>,
}

struct First {
    time_limit: Duration,
    most_attempts: u32,
    sample: Option<String>,
}

/// A run that has begun.
pub(super) struct Running {
    run: Arc<Run>,
    rule: Arc<Rule>,
    watchdog: Watchdog,
    time_limit: Duration,
}

impl Running {
    /// Makes the calls on this thread a part of the run.
    pub(super) fn enter(&self) {
        self.rule.renew();
    }

    /// The failure of a run that has taken too long.
    pub(super) fn is_stuck(&self, waker: &Waker) -> Option<Box<dyn Any + Send>> {
        self.watchdog.has_rung(waker).then(|| Box::new(message::stuck(self.time_limit)) as _)
    }
}

impl Search {
    pub(super) fn new() -> Self {
        let asked = env::var(VARIABLE).ok().filter(|text| !text.is_empty());
        let test = thread::current().name().map(str::to_owned);
        Self { targets: [asked].into(), first: None, missed: 0, test }
    }

    pub(super) fn begin_run(&mut self) -> Option<Running> {
        let Some(target) = self.targets.front() else {
            if self.missed > 0 {
                say(&message::missed(self.missed));
            }
            return None;
        };
        let (time_limit, most_attempts) = match &self.first {
            Some(first) => (first.time_limit, first.most_attempts),
            None => (Duration::MAX, MOST_ATTEMPTS_AT_FIRST),
        };
        inject::count_afresh();
        let run = Run::new(target.clone(), most_attempts);
        let (watched, test) = (Arc::clone(&run), self.test.clone());
        let watchdog = Watchdog::start(time_limit, move || {
            let seen = locked(&watched.seen);
            say(&message::failed(&seen, &message::stuck(time_limit), test.as_deref(), true));
        });
        Some(Running {
            rule: Rule::Run(Arc::clone(&run)).on_this_thread(),
            run,
            watchdog,
            time_limit,
        })
    }

    /// The error is the message with which the test fails.
    pub(super) fn end_run(
        &mut self,
        running: Running,
        result: thread::Result<()>,
    ) -> Result<(), String> {
        let (target, took) = (self.targets.pop_front().flatten(), running.watchdog.stop());
        let seen = mem::take(&mut *locked(&running.run.seen));
        if let (Err(panic), false) = (result, seen.is_void) {
            let (said, has_passed) = (panic_message(&*panic), self.first.is_some());
            let mut message = message::failed(&seen, said, self.test.as_deref(), has_passed);
            message.extend(
                self.first.take().and_then(|first| first.sample).map(|it| format!("\n{it}\n")),
            );
            return Err(message);
        }
        match (&self.first, &seen.made, target) {
            (Some(_), None, Some(target)) => self.missed += usize::from(target.ends_with("lost")),
            (Some(_), ..) => {}
            (None, Some(point), _) => say(&message::ran_alone(point)),
            // A run that has not come to the fault of `VARIABLE` is as good as a first run.
            (None, None, asked) => {
                if let Some(asked) = asked {
                    say(&message::not_reached(&asked));
                }
                return self.plan(seen, took);
            }
        }
        Ok(())
    }

    /// Takes the faults from a run without one.
    fn plan(&mut self, seen: Seen, took: Duration) -> Result<(), String> {
        if seen.calls.is_empty() {
            return Err(message::NO_CALL.to_owned());
        }
        if spawns_on_other_threads() {
            say(message::OTHER_THREADS);
        }
        let found = seen.points.len();
        if found == 0 {
            say(&message::no_faults(self.test.as_deref()));
        }
        let sample = (found > MOST_FAULTS).then(|| message::sampled(MOST_FAULTS, found));
        if let Some(note) = &sample {
            say(note);
        }
        self.targets = sample_of(seen.points).map(|point| Some(point.to_string())).collect();
        self.first = Some(First {
            time_limit: SPARE_TIME + took * TIMES_THE_FIRST,
            most_attempts: SPARE_ATTEMPTS + seen.most_attempts * TIMES_THE_FIRST,
            sample,
        });
        Ok(())
    }
}

/// At most `MOST_FAULTS` of the points, in their order. Each function gets an equal share of each kind of
/// fault, so one that is called once is not drowned by one that is called in a loop.
fn sample_of(points: Vec<Point>) -> impl Iterator<Item = Point> {
    let mut points: Vec<_> = points.into_iter().enumerate().collect();
    fastrand::Rng::with_seed(SEED).shuffle(&mut points);
    let mut counts = HashMap::<_, usize>::new();
    let with_rank = |(place, point): (usize, Point)| {
        let kind = (point.subject.path(), point.mishap == Mishap::LostReply);
        (*counts.entry(kind).and_modify(|count| *count += 1).or_default(), place, point)
    };
    let mut points: Vec<_> = points.into_iter().map(with_rank).collect();
    points.sort_by_key(|(rank, ..)| *rank);
    points.truncate(MOST_FAULTS);
    points.sort_by_key(|(_, place, _)| *place);
    points.into_iter().map(|(.., point)| point)
}

/// The test harness would hide what `eprintln!` writes, unless the test fails.
fn say(note: &str) {
    _ = writeln!(io::stderr(), "every_fault: {note}");
}

#[cfg(test)]
mod tests {
    use super::super::subject::Subject;
    use super::{Arc, Duration, MOST_FAULTS, Mishap, Point, Search, Seen, Waker};

    fn points(function: &str, count: u32) -> Vec<Point> {
        let (function, place) = (function.to_owned(), String::new());
        let (owner, name, profile) = (None, None, None);
        let subject =
            Subject { module: "m", function, owner, name, profile, place, has_body: true };
        let (subject, mishap) = (Arc::new(subject), Mishap::LostReply);
        (1..=count)
            .map(|call| Point { subject: Arc::clone(&subject), call, attempt: 1, mishap })
            .collect()
    }

    fn planned(points: Vec<Point>, took: Duration) -> Search {
        let (mut search, calls) = (Search::new(), [(String::new(), 1)].into());
        search.plan(Seen { calls, points, most_attempts: 3, ..Seen::default() }, took).unwrap();
        search
    }

    #[test]
    fn a_function_in_a_long_loop_does_not_drown_a_rare_one() {
        let search = planned([points("often", 20_000), points("rare", 9)].concat(), Duration::ZERO);
        let rare = search.targets.iter().flatten().filter(|target| target.contains("rare"));
        assert_eq!((search.targets.len(), rare.count()), (MOST_FAULTS, 9));
        let note = search.first.unwrap().sample.unwrap();
        assert!(note.contains("has 20009 faults, so it runs a seeded sample of 1000"), "{note}");
    }

    #[test]
    fn the_first_run_sets_the_limits_of_the_others() {
        let first = planned(points("f", 1000), Duration::from_secs(2)).first.unwrap();
        let limits = (first.time_limit.as_secs(), first.most_attempts, first.sample);
        assert_eq!(limits, (30, 10_030, None));
    }

    #[test]
    fn a_run_past_its_limit_is_stuck() {
        let mut search = planned(points("f", 1), Duration::ZERO);
        search.first.as_mut().unwrap().time_limit = Duration::from_nanos(1);
        let running = search.begin_run().unwrap();
        let failure = std::iter::repeat_with(|| running.is_stuck(Waker::noop())).flatten().next();
        assert!(failure.unwrap().downcast::<String>().unwrap().contains("has not ended after 0 s"));
        assert!(!running.watchdog.stop().is_zero());
    }
}
