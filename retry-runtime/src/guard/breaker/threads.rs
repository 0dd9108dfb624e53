//! The machine, built on shuttle's atomics and lock, under every order of its threads.

use super::machine::{self, Change, Permit, Settings};
use crate::CircuitState::{Closed, HalfOpen, Open};
use shuttle::thread::{JoinHandle, spawn};
use std::sync::Arc;
use std::time::Duration;

type Machine = machine::Machine<Duration>;

const START: Duration = Duration::ZERO;
const BREAK: Duration = Duration::from_secs(5);

/// Runs `test` once for each order in which its threads can take their steps.
fn in_every_order(failure_ratio: f64, minimum_attempts: u32, test: fn(&Arc<Machine>)) {
    let settings = move || Settings {
        failure_ratio: Some(failure_ratio),
        minimum_attempts,
        minimum_duration: Duration::ZERO,
        window: 100,
        break_duration: BREAK,
    };
    shuttle::check_dfs(move || test(&Arc::new(Machine::new(settings()))), None);
}

fn beside<T: Send + 'static>(
    machine: &Arc<Machine>,
    work: impl FnOnce(&Machine) -> T + Send + 'static,
) -> JoinHandle<T> {
    let machine = Arc::clone(machine);
    spawn(move || work(&machine))
}

fn permit(machine: &Machine) -> Permit {
    machine.admit_if_closed().unwrap()
}

fn fail(machine: &Machine) -> Change {
    machine.failed(&permit(machine), START, Duration::ZERO)
}

#[test]
fn failures_at_once_open_it_once() {
    in_every_order(1.0, 1, |machine| {
        let (first, second) = (permit(machine), permit(machine));
        let other = beside(machine, move |machine| machine.failed(&first, START, Duration::ZERO));
        let changes = [machine.failed(&second, START, Duration::ZERO), other.join().unwrap()];
        assert_eq!(changes.into_iter().flatten().collect::<Vec<_>>(), [Open]);
    });
}

#[test]
fn no_success_is_lost_or_counted_twice() {
    // Only the fourth attempt can open it, and only with exactly two successes before it.
    in_every_order(0.5, 4, |machine| {
        let threads = [permit(machine), permit(machine)]
            .map(|permit| beside(machine, |machine| machine.succeeded(permit)));
        assert_eq!(fail(machine), None);
        assert_eq!(threads.map(|thread| thread.join().unwrap()), [None; 2]);
        assert_eq!(fail(machine), Some(Open));
    });
}

#[test]
fn a_success_from_an_earlier_period_stays_out_of_the_window() {
    in_every_order(1.0, 1, |machine| {
        let slow = permit(machine);
        let other = beside(machine, |machine| machine.succeeded(slow));
        assert_eq!((machine.hold_open(), machine.reset()), (Some(Open), Some(Closed)));
        other.join().unwrap();
        assert_eq!(fail(machine), Some(Open));
    });
}

#[test]
fn one_caller_becomes_the_probe_and_the_break_ends_once() {
    in_every_order(1.0, 1, |machine| {
        fail(machine);
        let other = beside(machine, |machine| machine.admit(BREAK, ("", "")));
        let watcher = beside(machine, |machine| machine.state(BREAK));
        let (mine, theirs) = (machine.admit(BREAK, ("", "")), other.join().unwrap());
        let (state, seen) = watcher.join().unwrap();
        assert!(mine.0.is_some() != theirs.0.is_some() && state == HalfOpen);
        assert_eq!([mine.1, theirs.1, seen].into_iter().flatten().collect::<Vec<_>>(), [HalfOpen]);
    });
}

#[test]
fn a_good_probe_does_not_undo_hold_open() {
    in_every_order(1.0, 1, |machine| {
        fail(machine);
        let probe = machine.admit(BREAK, ("", "")).0.unwrap();
        let other = beside(machine, |machine| machine.succeeded(probe));
        assert_eq!(machine.hold_open(), Some(Open));
        other.join().unwrap();
        assert!(machine.admit_if_closed().is_none() && machine.state(9 * BREAK) == (Open, None));
    });
}

#[test]
fn of_two_probes_that_end_at_once_one_decides() {
    in_every_order(1.0, 1, |machine| {
        fail(machine);
        let [replaced, latest] =
            [BREAK, 2 * BREAK].map(|now| machine.admit(now, ("", "")).0.unwrap());
        let other = beside(machine, |machine| machine.succeeded(replaced));
        let changes = [machine.failed(&latest, 2 * BREAK, Duration::ZERO), other.join().unwrap()];
        let changes: Vec<_> = changes.into_iter().flatten().collect();
        assert_eq!(changes, [machine.state(2 * BREAK).0]);
    });
}

#[test]
fn it_is_spotless_from_a_whole_window_of_successes_until_a_failure() {
    in_every_order(0.5, 20, |machine| {
        for _ in 0..100 {
            assert!(!machine.is_spotless());
            machine.succeeded(permit(machine));
        }
        assert!(machine.is_spotless());
        let other = beside(machine, |machine| machine.succeeded(permit(machine)));
        fail(machine);
        other.join().unwrap();
        assert!(!machine.is_spotless());
    });
}
