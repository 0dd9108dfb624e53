//! What `every_fault` says on stderr about a test that passes.

use retry_runtime::fixed_delay_retry;
use retry_runtime::testing::{every_fault, every_fault_blocking};
use std::env;
use std::process::Command;

#[fixed_delay_retry(3, "1s")]
fn read() -> Result<(), ()> {
    Ok(())
}

/// Runs `test` in a process of its own, as the test of this name, and checks its stderr.
fn says(name: &str, test: impl FnOnce(), note: Option<&str>) {
    if env::var_os("IS_WATCHED").is_some() {
        return test();
    }
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command.arg(format!("notes::{name}")).env("IS_WATCHED", "1").output().unwrap();
    assert!(String::from_utf8(output.stdout).unwrap().contains("ok. 1 passed"));
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(said.lines().count(), note.iter().count(), "{said}");
    assert!(note.is_none_or(|note| said.contains(note)), "{said}");
}

#[test]
fn an_ordinary_test_gets_no_note() {
    let test = || testkit::time::paused(every_fault(async || read().unwrap()));
    says("an_ordinary_test_gets_no_note", test, None);
}

#[test]
fn runs_that_differ_are_counted() {
    let mut calls = 3;
    let test = || (0..std::mem::replace(&mut calls, 1)).for_each(|_| read().unwrap());
    let note = "every_fault: 2 of the runs did not make the call";
    says("runs_that_differ_are_counted", || every_fault_blocking(test), Some(note));
}

#[test]
fn other_threads_are_mentioned() {
    let test = || {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.block_on(every_fault(async || read().unwrap()));
    };
    says("other_threads_are_mentioned", test, Some("run on other threads"));
}
