//! Shows that the guards do no harm, in random worlds on tokio's paused clock.
//!
//! A seed makes a server and its callers. Each world runs with a guard and with its retries alone, and
//! the summary compares their successes. It takes about ten minutes in a release build, and fails if a bound
//! is missed. Given a path, it also draws a plot there.
//!
//! ```toml
//! [dependencies]
//! anyhow = "1"
//! fastrand = "2"
//! plotters = { version = "0.3", default-features = false, features = ["line_series", "svg_backend"] }
//! retry-runtime = { git = "<URL>" }
//! tokio = { version = "1", features = ["macros", "rt", "test-util"] }
//! tower = { version = "0.5", features = ["util"] }
//! tower-resilience-adaptive = "0.14"
//! ```

mod plot;
mod run;
mod server;
mod summary;
mod world;

use run::Guard;
use summary::{Pairs, run_all};
use world::{Kind, World};

/// The limiter's rules and constants were chosen on lower seeds, so none of those is judged.
const FIRST_SEED: u64 = 600_000;

fn worlds(kinds: &[Kind]) -> impl Iterator<Item = World> {
    (FIRST_SEED..).map(|seed| World::new(seed, kinds))
}

/// The worlds under our limiter and under its peer, each beside plain retries.
fn compare_limiters(worlds: &[World]) -> [Pairs<'_>; 2] {
    let plain = run_all(worlds, Guard::None);
    [Guard::Limiter, Guard::Adaptive].map(|it| Pairs::new(worlds, &plain, &run_all(worlds, it)))
}

fn compare_standard(worlds: &[World]) -> Pairs<'_> {
    let plain = run_all(worlds, Guard::StandardPolicy);
    Pairs::new(worlds, &plain, &run_all(worlds, Guard::Standard)).without_opened_outages()
}

fn print_limiters(kinds: &[Kind], [ours, peer]: &[Pairs<'_>; 2]) {
    println!(
        "| server | worlds | harmed | worst | requests | plain: requests | peer: harmed | worst | requests |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for kind in kinds.iter().copied().map(Some).chain([None]) {
        let (name, ours, peer) = (kind.map_or("all", Kind::name), ours.of(kind), peer.of(kind));
        println!("| {name} | {} | {ours} | {:.2} | {peer} |", ours.len(), ours.plain_requests());
    }
    println!();
}

fn main() -> anyhow::Result<()> {
    let usual: Vec<_> = worlds(&Kind::USUAL).take(1200).collect();
    let limiters = compare_limiters(&usual);
    print_limiters(&Kind::USUAL, &limiters);

    let harder: Vec<_> = worlds(&Kind::HARDER).take(400).collect();
    print_limiters(&Kind::HARDER, &compare_limiters(&harder));

    println!("| servers | worlds | harmed | worst | requests | its policy alone: requests |");
    println!("|---|--:|--:|--:|--:|--:|");
    let faulty: Vec<_> = worlds(&Kind::FAULTY).take(200).collect();
    let standard = [&usual, &faulty, &harder[..200]].map(compare_standard);
    for (name, pairs) in
        ["the usual", "errors and short outages", "the harder"].iter().zip(&standard)
    {
        println!("| {name} | {} | {pairs} | {:.2} |", pairs.len(), pairs.plain_requests());
    }

    println!(
        "\n| guard | requests to a bucket | patient calls | failed | in a thousand, in the worst world |"
    );
    println!("|---|--:|--:|--:|--:|");
    for (name, pairs) in [("the limiter", &limiters[0]), ("the standard profile", &standard[0])] {
        let (failed, calls, worst) = pairs.failures_of_patient_workers();
        let requests = pairs.of(Some(Kind::Bucket)).requests();
        println!("| {name} | {requests:.2} | {calls} | {failed} | {:.2} |", 1000.0 * worst);
    }

    if let Some(path) = std::env::args_os().nth(1) {
        plot::draw(&path, &limiters)?;
    }
    limiters[0].check_harm()?;
    standard[0].check_harm()?;
    standard[1].check_harm()?;
    limiters[0].check_buckets()?;
    standard[0].check_buckets()
}

#[cfg(test)]
mod tests {
    use super::*;
    use world::Callers;

    /// The first worlds that have few enough calls for a debug build.
    fn small(kinds: &[Kind], count: usize) -> Vec<World> {
        let is_small = |world: &World| {
            let has_few_workers = !matches!(world.callers, Callers::Workers(60..));
            world.rate * world.length <= 3000.0 && world.answer_time > 0.05 && has_few_workers
        };
        worlds(kinds).filter(is_small).take(count).collect()
    }

    fn usual<const N: usize>(seeds: [u64; N]) -> [World; N] {
        seeds.map(|seed| World::new(seed, &Kind::USUAL))
    }

    fn with_limiter(worlds: &[World]) -> Pairs<'_> {
        Pairs::new(worlds, &run_all(worlds, Guard::None), &run_all(worlds, Guard::Limiter))
    }

    #[test]
    fn the_limiter_does_no_harm() {
        with_limiter(&small(&Kind::USUAL, 100)).check_harm().unwrap();
    }

    /// A blocked tenant beside a short deadline, one beside slow refusals, and a few random refusals in bursts.
    #[test]
    fn the_limiter_does_not_settle_on_a_pace_that_is_far_too_low() {
        with_limiter(&usual([200_879, 101_199, 100_102])).check_harm().unwrap();
    }

    /// Each worker soon sits in the retries of a call that is always refused.
    #[test]
    fn doomed_retries_are_no_outage() {
        with_limiter(&usual([19_725, 300_621])).check_harm().unwrap();
    }

    #[test]
    fn a_blip_with_slow_refusals_leaves_no_pace_behind() {
        with_limiter(&usual([300_500])).check_harm().unwrap();
    }

    /// Bursts beside a tenant that is over its quota, and bursts at a limit that rises.
    #[test]
    fn a_pace_from_few_results_is_soon_put_to_the_test() {
        with_limiter(&usual([8351, 41_711, 300_183, 6545])).check_harm().unwrap();
    }

    #[test]
    fn slow_refusals_do_not_keep_it_opening_for_long() {
        with_limiter(&usual([400_602])).check_harm().unwrap();
    }

    /// One of two tenants is over its quota, and its retries take every other turn.
    #[test]
    fn retries_beside_first_attempts_begin_no_trial() {
        let share = with_limiter(&usual([23_831])).sorted(summary::Pair::share)[0];
        assert!(share > 0.7, "{share}");
    }

    #[test]
    fn slow_successes_do_not_hide_that_a_deep_bucket_has_run_dry() {
        let worlds = [375, 1264].map(|seed| World::new(seed, &[Kind::Bucket]));
        let (failed, calls, _) = with_limiter(&worlds).failures_of_patient_workers();
        assert!(calls > 6000 && failed <= 6, "{failed} of {calls} fail");
    }

    #[test]
    fn the_limiter_spares_a_bucket() {
        let buckets = worlds(&[Kind::Bucket]).filter(|world| (5.0..50.0).contains(&world.rate));
        let worlds: Vec<_> = buckets.take(20).collect();
        let pairs = with_limiter(&worlds);
        assert!(pairs.plain_requests() > 2.0 && pairs.failures_of_patient_workers().1 > 0);
        pairs.check_buckets().unwrap();
    }

    #[test]
    fn the_standard_profile_does_no_harm() {
        compare_standard(&small(&Kind::USUAL, 50)).check_harm().unwrap();
        compare_standard(&small(&Kind::FAULTY, 20)).check_harm().unwrap();
    }
}
