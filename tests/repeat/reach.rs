//! Which threads and tasks a test covers.

use crate::trace::{Trace, runs};
use retry_runtime::testing::{self, Fault, every_fault};
use retry_runtime::{Scope, fixed_delay_retry};
use std::io;
use testkit::findings::finding;
use tokio::runtime::Builder;

#[fixed_delay_retry(2, "1h")]
async fn call(trace: Trace, steps: &'static str) -> io::Result<()> {
    trace.steps(steps).await
}

#[tokio::test]
async fn a_task_on_the_same_thread_is_covered() {
    let runs = runs(async |trace| tokio::spawn(call(trace.clone(), "a")).await.unwrap().unwrap());
    assert_eq!(runs.await, ["a", "aa"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_task_on_another_thread_needs_a_scope() {
    let attached = runs(async |trace| {
        let work = call(trace.clone(), "abc");
        let through_two = async { tokio::spawn(Scope::current().attach(work)).await.unwrap() };
        tokio::spawn(Scope::current().attach(through_two)).await.unwrap().unwrap();
    });
    assert_eq!(attached.await, ["abc", "abcabc"]);

    let bare = runs(async |trace| tokio::spawn(call(trace.clone(), "a")).await.unwrap().unwrap());
    let message = finding(bare).await;
    assert!(message.contains("no retried call") && message.contains("Scope::current().attach"));
}

#[tokio::test]
async fn blocking_code_on_another_thread_is_covered_inside_a_scope() {
    #[fixed_delay_retry(2, "1h")]
    fn write(trace: &Trace) -> io::Result<()> {
        trace.note('a')
    }
    let runs = runs(async |trace| {
        let trace = trace.clone();
        let work = Scope::current().attach(async move { write(&trace) });
        tokio::task::spawn_blocking(|| tokio::runtime::Handle::current().block_on(work))
            .await
            .unwrap()
            .unwrap();
    });
    assert_eq!(runs.await, ["a", "aa"]);
}

#[test]
fn a_scope_takes_injections_and_skipped_waits_along_and_leaves_none_behind() {
    let (waits, trace) = (testing::skip_waits(), Trace::default());
    let faults = testing::inject("call", |_| Some(Fault::lost_reply()));
    let (attached, bare) =
        (Scope::current().attach(call(trace.clone(), "a")), call(trace.clone(), "b"));
    std::thread::spawn(|| smol::block_on(async { attached.await.and(bare.await) }))
        .join()
        .unwrap()
        .unwrap();
    assert_eq!((&*trace.text(), faults.attempts(), waits.taken().len()), ("aaab", 3, 2));
}

#[tokio::test]
async fn two_tests_in_one_task_keep_their_calls_apart() {
    let test = |steps| runs(async move |trace| call(trace.clone(), steps).await.unwrap());
    let (one, other) = tokio::join!(test("ab"), test("xyz"));
    assert_eq!(one, ["ab", "abab"]);
    assert_eq!(other, ["xyz", "xyzxyz"]);
}

#[tokio::test]
async fn calls_side_by_side_each_get_their_fault() {
    let runs = runs(async |trace| {
        let (one, other) = tokio::join!(call(trace.clone(), "ab"), call(trace.clone(), "xy"));
        one.and(other).unwrap();
    });
    let repeated = |run: &String| (run.matches('a').count(), run.matches('x').count());
    let mut repeats: Vec<_> = runs.await.iter().map(repeated).collect();
    repeats.sort_unstable();
    assert_eq!(repeats, [(1, 1), (1, 2), (2, 1)]);
}

#[test]
fn a_test_can_be_spawned() {
    let (runtime, trace) =
        (Builder::new_multi_thread().worker_threads(2).build().unwrap(), Trace::default());
    let shared = trace.clone();
    let test = every_fault(async move || call(shared.clone(), "abc").await.unwrap());
    runtime.block_on(runtime.spawn(test)).unwrap();
    assert_eq!(trace.text(), "abc".repeat(3));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_left_after_a_finding() {
    let trace = Trace::default();
    finding(every_fault(async || {
        call(trace.clone(), "a").await.unwrap();
        assert_eq!(trace.text(), "a");
    }))
    .await;
    let _faults = testing::inject("call", |attempt| (attempt == 0).then(Fault::lost_reply));
    assert_eq!(testkit::time::timed(call(trace, "b")).await.1.as_secs(), 3600);
}

#[fixed_delay_retry(3, "1s")]
fn count(runs: &mut u32) -> Result<(), ()> {
    *runs += 1;
    Ok(())
}

#[tokio::test]
async fn two_tests_on_one_thread_get_their_own_faults() {
    let counts = async |calls| {
        let mut counts = Vec::new();
        let test = every_fault(async || {
            let mut runs = 0;
            tokio::task::yield_now().await;
            (0..calls).for_each(|_| count(&mut runs).unwrap());
            counts.push(runs);
        });
        test.await;
        counts
    };
    assert_eq!(futures_util::join!(counts(1), counts(2)), (vec![1, 2], vec![2, 3, 3]));
}

#[tokio::test]
async fn other_work_goes_on_between_two_runs() {
    let (runs, mut seen) = (std::cell::Cell::new(0), 0);
    let test = every_fault(async || {
        runs.set(runs.get() + 1);
        count(&mut 0).unwrap();
    });
    futures_util::join!(test, async { seen = runs.get() });
    assert_eq!((seen, runs.get()), (1, 2));
}

#[test]
fn a_thread_is_covered_only_while_it_runs_the_attached_work() {
    let faults = testing::inject("count", |_| None);
    let work = Scope::current().attach(async { count(&mut 0) });
    let thread = std::thread::spawn(|| futures_executor::block_on(work).and(count(&mut 0)));
    assert_eq!((thread.join().unwrap(), faults.attempts()), (Ok(()), 1));
}
