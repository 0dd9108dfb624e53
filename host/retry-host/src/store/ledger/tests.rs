//! The ledger's rules, with times in milliseconds.

use super::{Ledger, Permit, RESULT_OVERHEAD};
use crate::store::exchange::{
    Claim, EXCHANGE_BYTES, Lane, Lease, Next, Outcome, Release, Settlement,
};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

const WORKER: i64 = 1;
const OTHER: i64 = 2;
const UNCHARGED: Release = Release { charged: false, lapsed: false };

fn at(millis: u64) -> Instant {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    *ORIGIN + Duration::from_millis(millis)
}

impl Ledger {
    fn claim(&mut self, worker: i64, id: i64, now: u64) -> Claim {
        let token = self.open(worker, at(now));
        let claim = Claim { lease: Lease { token, id }, ..Claim::of_size(0) };
        assert!(self.claimed(token, &"f".into(), [&claim].into_iter(), at(now)));
        claim
    }

    /// Starts an attempt whose limit is ten seconds.
    fn run(&mut self, claim: &Claim, is_polled: bool, now: u64) -> bool {
        let polled = Arc::new(AtomicBool::new(is_polled));
        self.start(claim.lease, Duration::from_secs(10), polled, at(now))
    }

    fn end(&mut self, claim: &Claim, now: u64) -> Arc<Settlement> {
        let result = Arc::new(claim.lease.settle(Outcome::Remove));
        self.finish(&result, at(now));
        result
    }

    /// The first time from `now` at which a sweep finds something, and what it finds.
    fn swept(&mut self, now: u64) -> (u64, Vec<Arc<Settlement>>) {
        let sweeps = (now..now + 200_000).step_by(100).map(|time| (time, self.sweep(at(time))));
        let (time, found) = { sweeps }.find(|(_, found)| !found.is_empty()).expect("nothing");
        (time, found.into_iter().map(|(_, result)| result).collect())
    }

    /// As `swept`, and writes the results. `None` stands for one that is no release.
    fn given_back(&mut self, now: u64) -> (u64, Vec<Option<Release>>) {
        let (time, results) = self.swept(now);
        let releases = results.iter().map(|result| {
            self.written(result);
            if let Outcome::Release(release) = result.outcome { Some(release) } else { None }
        });
        (time, releases.collect())
    }

    /// How long a new claim of `worker` is kept.
    fn patience(&mut self, worker: i64) -> u64 {
        self.claim(worker, 99, 0);
        self.given_back(0).0
    }

    fn new_suspect(&mut self, lapses: u32) -> Claim {
        Claim { lapses, ..self.claim(WORKER, 7, 0) }
    }
}

#[test]
fn a_token_names_its_process_even_when_the_counter_wraps() {
    let mut ledger = Ledger::new(5);
    assert_eq!([(); 2].map(|()| ledger.open(WORKER, at(0))), [0x500_0001, 0x500_0002]);
    ledger.exchanges = 0xFF_FFFF;
    assert_eq!(ledger.open(WORKER, at(0)), 0x500_0000);
}

#[test]
fn a_claim_that_does_not_start_goes_back_and_its_worker_gets_longer_next_time() {
    let mut ledger = Ledger::new(5);
    let claim = ledger.claim(WORKER, 1, 0);
    assert_eq!(ledger.next_sweep(), Some(at(2000)));
    assert_eq!(ledger.given_back(0), (2000, vec![Some(UNCHARGED)]));
    assert_eq!((ledger.run(&claim, false, 2000), ledger.next_sweep()), (false, None));
    assert_eq!([(); 5].map(|()| ledger.patience(WORKER)), [4000, 8000, 16_000, 32_000, 60_000]);
    assert_eq!(ledger.patience(OTHER), 2000);

    let claim = ledger.claim(WORKER, 1, 0);
    assert!(ledger.run(&claim, false, 0));
    assert_eq!(ledger.patience(WORKER), 2000);
}

#[test]
fn of_the_overdue_attempts_only_the_one_that_blocks_the_thread_is_charged() {
    let mut ledger = Ledger::new(5);
    for (id, is_polled) in [(1, true), (2, false)] {
        let claim = ledger.claim(WORKER, id, 0);
        assert!(ledger.run(&claim, is_polled, 1000));
    }
    let expected = [true, false].map(|charged| Some(Release { charged, lapsed: true }));
    assert_eq!(ledger.given_back(0), (14_000, expected.to_vec()));
}

#[test]
fn a_result_is_swept_until_it_or_a_newer_one_is_written() {
    let mut ledger = Ledger::new(5);
    let claim = ledger.claim(WORKER, 1, 0);
    assert!(!ledger.has_unwritten(WORKER));
    let (old, new) = (ledger.end(&claim, 0), ledger.end(&claim, 500));
    assert_eq!([ledger.swept(0).0, ledger.swept(3500).0], [3500, 4500]);
    ledger.written(&old);
    assert_eq!([WORKER, OTHER].map(|worker| ledger.has_unwritten(worker)), [true, false]);
    ledger.written(&new);
    assert!(!ledger.has_unwritten(WORKER));
}

#[test]
fn a_refused_result_is_tried_less_and_less_often() {
    let mut ledger = Ledger::new(5);
    let claim = ledger.claim(WORKER, 1, 0);
    let result = ledger.end(&claim, 0);
    let waits = [(); 8].map(|()| {
        ledger.refused(&result, at(0));
        ledger.swept(0).0
    });
    assert_eq!(waits, [500, 1000, 2000, 4000, 8000, 16_000, 32_000, 60_000]);
}

#[test]
fn a_worker_is_behind_once_two_exchanges_of_its_results_wait() {
    let mut ledger = Ledger::new(5);
    let claim = ledger.claim(WORKER, 1, 0);
    let limit = 2 * EXCHANGE_BYTES - RESULT_OVERHEAD;
    for (bytes, is_behind) in [(limit - 1, false), (limit, true), (2, false)] {
        let (progress, payload) = ("{}".to_owned(), Some(vec![0; bytes - 2]));
        let next = Next { lane: Lane::Event, delay: Duration::ZERO, progress, payload, lapses: 0 };
        ledger.finish(&Arc::new(claim.lease.settle(Outcome::Next(next))), at(0));
        assert_eq!((ledger.is_behind(WORKER), ledger.is_behind(OTHER)), (is_behind, false));
    }
}

#[test]
fn a_worker_that_leaves_gives_back_all_but_its_results() {
    let mut ledger = Ledger::new(5);
    let claims = [1, 2, 3].map(|id| ledger.claim(WORKER, id, 0));
    ledger.run(&claims[1], true, 0);
    ledger.end(&claims[2], 0);
    let others = ledger.claim(OTHER, 4, 0);
    let tokens = [WORKER, OTHER].map(|worker| ledger.open(worker, at(0)));

    ledger.left(WORKER, at(100));
    assert!(ledger.has_unwritten(WORKER));
    assert_eq!(ledger.given_back(0), (100, vec![Some(UNCHARGED), Some(UNCHARGED), None]));
    let answers = tokens.map(|token| ledger.claimed(token, &"f".into(), [].iter(), at(100)));
    assert_eq!((answers, ledger.run(&others, false, 100)), ([false, true], true));
}

#[test]
fn only_accounts_that_still_matter_outlast_a_departure() {
    let mut ledger = Ledger::new(5);
    ledger.patience(WORKER);
    ledger.patience(OTHER);
    let claim = ledger.claim(3, 1, 0);
    let result = ledger.end(&claim, 0);
    ledger.written(&result);
    ledger.left(WORKER, at(0));
    assert!(ledger.accounts.keys().eq([&OTHER]));
}

#[test]
fn a_suspect_waits_for_the_other_work_and_then_keeps_new_work_out() {
    let mut ledger = Ledger::new(5);
    let neighbour = Claim { lapses: 3, ..ledger.claim(WORKER, 1, 0) };
    assert_eq!((ledger.permit(&neighbour, at(0)), ledger.has_suspect()), (Permit::Start, false));
    ledger.run(&neighbour, false, 0);
    let suspect = ledger.new_suspect(4);
    assert_eq!(ledger.permit(&suspect, at(0)), Permit::Wait(at(30_000)));
    assert_eq!([&suspect, &neighbour].map(|claim| ledger.is_suspect(claim.lease)), [true, false]);
    assert_eq!(ledger.permit(&neighbour, at(0)), Permit::Release);
    let closed = [0, 40_000].map(|now| ledger.closed_until(at(now)));
    assert_eq!(closed, [Some(at(30_000)), Some(at(40_100))]);

    // An exchange that is under way may bring more work.
    let (result, token) = (ledger.end(&neighbour, 1000), ledger.open(OTHER, at(1000)));
    ledger.written(&result);
    assert_eq!(ledger.permit(&suspect, at(1000)), Permit::Wait(at(30_000)));
    ledger.failed(token, at(1000));
    assert_eq!(ledger.permit(&suspect, at(1000)), Permit::StartAlone);
    let closed = [1000, 31_000, 32_000].map(|now| ledger.closed_until(at(now)));
    assert_eq!((closed, ledger.has_suspect()), ([Some(at(31_000)), None, None], true));
    assert_eq!((ledger.given_back(0).0, ledger.has_suspect()), (3000, false));
}

#[test]
fn a_suspects_wait_has_an_end_that_doubles_with_each_lapse() {
    for (lapses, limit) in [(4, 30_000), (6, 120_000)] {
        let mut ledger = Ledger::new(5);
        let suspect = ledger.new_suspect(lapses);
        ledger.open(OTHER, at(0));
        assert_eq!(ledger.permit(&suspect, at(0)), Permit::Wait(at(limit)));
        assert!(ledger.sweep(at(limit + 1900)).is_empty());
        assert_eq!(ledger.permit(&suspect, at(limit)), Permit::StartAlone);
    }
}

#[test]
fn a_refused_result_holds_up_no_suspect_and_a_refused_suspect_no_other_work() {
    let mut ledger = Ledger::new(5);
    let neighbour = ledger.claim(WORKER, 1, 0);
    let (result, suspect) = (ledger.end(&neighbour, 0), ledger.new_suspect(4));
    assert_eq!(ledger.permit(&suspect, at(0)), Permit::Wait(at(30_000)));
    ledger.refused(&result, at(0));
    assert!(ledger.has_suspect());
    assert_eq!(ledger.permit(&suspect, at(0)), Permit::StartAlone);
    let result = ledger.end(&suspect, 0);
    ledger.refused(&result, at(0));
    assert_eq!(ledger.closed_until(at(0)), None);
}

#[cfg(any(feature = "sqlite", feature = "postgres-own-tls"))]
#[test]
fn audits_go_on_for_a_minute_after_a_failed_exchange() {
    let mut ledger = Ledger::new(5);
    let token = ledger.open(WORKER, at(0));
    assert_eq!((ledger.is_empty(), ledger.needs_audit(at(100))), (true, false));
    ledger.failed(token, at(100));
    assert_eq!((ledger.is_empty(), ledger.needs_audit(at(100))), (false, true));

    ledger.audited(vec![("f".to_owned(), Lease { token, id: 1 })], at(100));
    assert_eq!(ledger.given_back(0), (100, vec![Some(UNCHARGED)]));
    assert_eq!([2000, 2100].map(|now| ledger.needs_audit(at(now))), [false, true]);
    for (now, goes_on) in [(60_000, true), (60_100, false)] {
        ledger.audited(Vec::new(), at(now));
        assert_eq!((ledger.needs_audit(at(70_000)), ledger.is_empty()), (goes_on, !goes_on));
    }
}

#[cfg(any(feature = "sqlite", feature = "postgres-own-tls"))]
#[test]
fn the_claims_of_an_answer_that_nobody_reads_go_back_and_never_start() {
    let mut ledger = Ledger::new(5);
    let token = ledger.open(WORKER, at(0));
    assert_eq!([1900, 2000].map(|now| ledger.needs_audit(at(now))), [false, true]);
    ledger.audited(vec![("f".to_owned(), Lease { token, id: 1 })], at(2000));
    assert_eq!(ledger.given_back(0), (4000, vec![Some(UNCHARGED)]));
    assert!(!ledger.claimed(token, &"f".into(), [].iter(), at(4000)));
}
