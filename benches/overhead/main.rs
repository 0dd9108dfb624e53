//! What a retry wrapper costs, beside its peers:
//! `cargo bench --no-default-features --bench overhead`.
//!
//! Needs valgrind and Linux. Each measurement runs in a process of its own.

mod options;
mod profile;
mod subjects;

use std::env;
use std::hint::black_box;
use std::process::Command;
use std::thread;
use std::time::Instant;
use subjects::{FAILURES, FLAKY, Outcome};
use testkit::memory::resident_bytes;
use tokio::runtime::{Builder, Runtime};

const CALLS: u32 = 2_000;

struct Subject {
    name: &'static str,
    future_size: usize,
    /// Makes this many calls, each of which fails this often before it succeeds.
    call: fn(&Runtime, u32, u64),
    /// Leaves this many tasks in their first wait.
    park: fn(&Runtime, u32),
}

macro_rules! subjects {
    ($module:ident: $($name:ident)*) => {vec![$(Subject {
        name: stringify!($name),
        future_size: size_of_val(&$module::$name(0)),
        call: |runtime, calls, failures| runtime.block_on(call($module::$name, calls, failures)),
        park: |runtime, tasks| runtime.block_on(park($module::$name, tasks)),
    }),*]};
}

/// Only a run with waits pauses the clock: a paused one is dearer to read.
fn runtime(has_waits: bool) -> Runtime {
    Builder::new_current_thread().enable_time().start_paused(has_waits).build().unwrap()
}

async fn call<F: Future<Output = Outcome>>(subject: impl Fn(u64) -> F, calls: u32, failures: u64) {
    let input = if failures == 0 { 7 } else { FLAKY };
    for _ in 0..calls {
        FAILURES.set(failures);
        let _ = black_box(subject(black_box(input)).await);
    }
}

async fn park<F: Future<Output = Outcome> + Send + 'static>(
    subject: impl Fn(u64) -> F,
    tasks: u32,
) {
    FAILURES.set(tasks.into());
    for _ in 0..tasks {
        tokio::spawn(subject(FLAKY));
        tokio::task::yield_now().await;
    }
    assert_eq!(FAILURES.get(), 0, "every task has failed once");
}

fn instructions(subject: &str, calls: u32, failures: u64) -> f64 {
    let output = Command::new("valgrind")
        .args(["--tool=callgrind", "--callgrind-out-file=/dev/null"])
        .arg(env::current_exe().unwrap())
        .args(["call", subject, &calls.to_string(), &failures.to_string()])
        .output()
        .expect("install valgrind to count instructions");
    let report = String::from_utf8_lossy(&output.stderr);
    let total = report.lines().find_map(|line| line.split_once("Collected :"));
    total.expect("callgrind prints its total").1.trim().parse().unwrap()
}

/// The difference between two runs leaves out the start of the process.
fn per_call(subject: &str, failures: u64) -> f64 {
    let more = instructions(subject, 2 * CALLS, failures) - instructions(subject, CALLS, failures);
    more / f64::from(CALLS)
}

fn per_task(subject: &str, tasks: u32) -> String {
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command.args(["park", subject, &tasks.to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn allocations(Subject { call, .. }: &Subject) -> u64 {
    let runtime = runtime(false);
    call(&runtime, 1, 0);
    allocation_counter::measure(|| call(&runtime, CALLS, 0)).count_total.div_ceil(CALLS.into())
}

/// The least of 5 runs in which `threads` threads make calls at once.
fn nanoseconds(Subject { call, .. }: &Subject, threads: usize) -> f64 {
    const MANY: u32 = 2_000_000;
    let runs = (0..5).map(|_| {
        let start = Instant::now();
        thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| call(&runtime(false), MANY, 0));
            }
        });
        start.elapsed()
    });
    runs.min().unwrap().as_secs_f64() * 1e9 / f64::from(MANY)
}

fn options_table(options: &[Subject]) {
    println!("\n| option | added instructions | allocations | future, bytes |\n|---|--:|--:|--:|");
    let bare = per_call("bare", 0);
    for subject @ Subject { name, future_size, .. } in options {
        let added = per_call(name, 0) - bare;
        println!("| {name} | {added:.0} | {} | {future_size} |", allocations(subject));
    }
}

fn shared_table(subjects: &[&Subject]) {
    println!("\n| | added instructions | ns for a call | with two threads |");
    println!("|---|--:|--:|--:|");
    let bare = per_call("bare", 0);
    for subject in subjects {
        let (name, added) = (subject.name, per_call(subject.name, 0) - bare);
        let (alone, shared) = (nanoseconds(subject, 1), nanoseconds(subject, 2));
        println!("| {name} | {added:.0} | {alone:.1} | {shared:.1} |");
    }
}

fn table(subjects: &[Subject]) {
    println!(
        "| | added instructions | allocations | future, bytes | instructions per failed attempt | bytes per waiting task at 100,000 | at 1,000,000 |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let bare = per_call("bare", 0);
    for subject @ Subject { name, future_size, .. } in subjects {
        let success = per_call(name, 0);
        print!("| {name} | {:.0} | {} | {future_size} | ", success - bare, allocations(subject));
        if *name == "bare" {
            println!("| | |");
        } else {
            let failure = (per_call(name, 4) - success) / 4.0;
            println!(
                "{failure:.0} | {} | {} |",
                per_task(name, 100_000),
                per_task(name, 1_000_000)
            );
        }
    }
}

fn main() {
    let subjects = subjects!(subjects:
        bare hand_loop fixed_attribute exponential_attribute const_policy lazy_policy copied_policy
        method block expression tokio_retry_fixed tokio_retry_method tokio_retry_exponential tryhard_fixed tryhard_exponential
        backon_fixed backon_exponential
    );
    let options = subjects!(options:
        context retry_if classify until timeout deadline max_elapsed max_retry_after jitter
        next_delay progress cancel catch_panics budget breaker limiter classify_ok hedge on_retry map_err fallback name
        level
    );
    let breakers = subjects!(options: recloser failsafe);
    let profiles = subjects!(profile: profile reloaded for_key backon_timeout_recloser);
    let all = || subjects.iter().chain(&options).chain(&breakers).chain(&profiles);
    let named = |name: &str| all().find(|subject| subject.name == name).unwrap();
    let arguments: Vec<String> = env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["call", name, calls, failures] => {
            (named(name).call)(
                &runtime(*failures != "0"),
                calls.parse().unwrap(),
                failures.parse().unwrap(),
            );
        }
        ["park", name, tasks] => {
            let (runtime, tasks) = (runtime(true), tasks.parse().unwrap());
            let before = resident_bytes();
            (named(name).park)(&runtime, tasks);
            print!("{:.0}", (resident_bytes() - before) / f64::from(tasks));
        }
        _ => {
            table(&subjects);
            options_table(&options);
            shared_table(&["breaker", "recloser", "failsafe"].map(named));
            shared_table(&Vec::from_iter(&profiles));
            runtime(false).block_on(profile::distinct_keys());
        }
    }
}
