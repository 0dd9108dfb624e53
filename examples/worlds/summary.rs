//! Compares runs with a guard and without, and knows the bounds that a guard must keep.

use crate::run::{Guard, Outcome};
use crate::world::{Callers, Kind, Rule, World};
use anyhow::ensure;
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A world is harmed if it gets under this share of the successes that it has without the guard.
const HARMED: f64 = 0.9;

/// Runs the worlds on every core.
pub fn run_all(worlds: &[World], guard: Guard) -> Vec<Outcome> {
    let (outcomes, next) = (vec![OnceLock::new(); worlds.len()], AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
                for index in indices.take_while(|index| *index < worlds.len()) {
                    outcomes[index].get_or_init(|| worlds[index].run(guard));
                }
            });
        }
    });
    outcomes.into_iter().filter_map(OnceLock::into_inner).collect()
}

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    world: &'a World,
    pub plain: Outcome,
    pub guarded: Outcome,
}

impl Pair<'_> {
    /// The successes with the guard, as a share of those without.
    pub fn share(&self) -> f64 {
        match self.plain.successes {
            0 => 1.0,
            plain => f64::from(self.guarded.successes) / f64::from(plain),
        }
    }
}

impl Outcome {
    pub fn requests_for_a_success(self) -> f64 {
        f64::from(self.requests) / f64::from(self.successes.max(1))
    }
}

pub struct Pairs<'a>(Vec<Pair<'a>>);

impl<'a> Pairs<'a> {
    pub fn new(worlds: &'a [World], plain: &[Outcome], guarded: &[Outcome]) -> Self {
        let all = worlds.iter().zip(plain).zip(guarded);
        Self(all.map(|((world, &plain), &guarded)| Pair { world, plain, guarded }).collect())
    }

    fn only(&self, keep: impl Fn(&Pair<'_>) -> bool) -> Self {
        Self(self.0.iter().copied().filter(keep).collect())
    }

    /// Those of one kind, or all.
    pub fn of(&self, kind: Option<Kind>) -> Self {
        self.only(|pair| kind.is_none_or(|kind| pair.world.kind == kind))
    }

    /// A breaker is meant to fail calls in an outage that opens it.
    pub fn without_opened_outages(&self) -> Self {
        let is_outage = |rule: &Rule| matches!(rule, Rule::Blip(_) | Rule::Outages { .. });
        self.only(|pair| !(pair.guarded.has_opened && pair.world.rules.iter().any(is_outage)))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// One figure for each world, the least first.
    pub fn sorted(&self, figure: impl Fn(&Pair<'a>) -> f64) -> Vec<f64> {
        let mut figures: Vec<f64> = self.0.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures
    }

    pub fn requests(&self) -> f64 {
        self.sorted(|pair| pair.guarded.requests_for_a_success())[self.len() / 2]
    }

    pub fn plain_requests(&self) -> f64 {
        self.sorted(|pair| pair.plain.requests_for_a_success())[self.len() / 2]
    }

    fn harmed(&self) -> Self {
        self.only(|pair| pair.share() < HARMED)
    }

    fn worst(&self) -> f64 {
        self.sorted(Pair::share)[0]
    }

    /// The failed calls, all calls, and the highest share that has failed in one world.
    pub fn failures_of_patient_workers(&self) -> (u32, u32, f64) {
        let patient = self.of(Some(Kind::Bucket)).only(|Pair { world, .. }| {
            matches!(world.callers, Callers::Workers(_))
                && world.rate >= 5.0
                && world.deadline.is_none()
        });
        patient.0.iter().fold((0, 0, 0.0), |(failed, calls, worst), Pair { guarded, .. }| {
            let own = guarded.successes + guarded.failures;
            let share = f64::from(guarded.failures) / f64::from(own);
            (failed + guarded.failures, calls + own, share.max(worst))
        })
    }

    /// At most 2 worlds in 100 are harmed, and none gets under half.
    pub fn check_harm(&self) -> anyhow::Result<()> {
        let harmed = self.harmed();
        let list = harmed.0.iter().map(|pair| format!("{:.2} in {:?}", pair.share(), pair.world));
        ensure!(
            50 * harmed.len() <= self.len() && self.worst() >= 0.5,
            "of {} worlds, these are harmed:\n{}",
            self.len(),
            list.collect::<Vec<_>>().join("\n")
        );
        Ok(())
    }

    /// A bucket gets few requests in vain, and few of its calls fail.
    pub fn check_buckets(&self) -> anyhow::Result<()> {
        let requests = self.of(Some(Kind::Bucket)).requests();
        ensure!(requests <= 1.2, "a bucket gets {requests:.2} requests for a success");
        let (.., worst) = self.failures_of_patient_workers();
        ensure!(worst <= 0.001, "a share of {worst:.4} of the calls to one bucket fail");
        Ok(())
    }
}

/// Three cells of a row: the harmed worlds, the worst share, and the median of the requests for a success.
impl fmt::Display for Pairs<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} | {:.2} | {:.2}", self.harmed().len(), self.worst(), self.requests())
    }
}
