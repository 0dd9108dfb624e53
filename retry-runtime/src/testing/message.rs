//! What `every_fault` says. A stranger should know from it which function ran twice, why, and what to do.

use super::run::{GaveUp, Mishap, Point, Seen};
use super::search::VARIABLE;
use super::subject::is_in_a_path;
use crate::policy::reason::StopReason;
use std::any::Any;
use std::time::Duration;

pub(super) const NO_CALL: &str = "\
the test made no retried call, so `every_fault` had nothing to test.

It sees the attempts of attributes, `retrying!`, the layers and `Retries::attempt` on the test's own thread.
If the call is in a task on another thread, take the test along: `tokio::spawn(Scope::current().attach(work))`.
";

const AFTER_A_LOST_REPLY: &str = "\
A reply can be lost after the work is done, so the body must be able to run twice. Do one of these:
  - Send the same key each time: add `context = ctx` and use `ctx.idempotency_key()`, or make the key outside the body.
  - Make the second run harmless: set in place of adding, and accept \"already exists\" or \"not found\".
  - Change a `&mut` argument or shared state only once nothing can fail, or reset it as the body begins.
  - Retry each step by itself, or call `ctx.no_more_retries()` ahead of the step that must not be repeated.";

const AFTER_A_CUT: &str = "\
A timeout or a hedge can drop an attempt at any `.await`, and the code behind it then never runs. Do one of these:
  - Clean up in a `Drop`: hold a lock, a flag or a temporary file through a guard.
  - Let the body accept what an earlier attempt has left, or reset that as it begins.
  - Send the same key each time: add `context = ctx` and use `ctx.idempotency_key()`, or make the key outside the body.
  - Retry each step by itself, or call `ctx.no_more_retries()` ahead of the step that must not be repeated.";

const AFRESH: &str = "make the fakes, files and profiles inside the closure";

/// `said` is the test's own message. `has_passed` tells whether an earlier run has.
pub(super) fn failed(seen: &Seen, said: &str, test: Option<&str>, has_passed: bool) -> String {
    let said = format!("    {}", said.trim_end().replace('\n', "\n    "));
    let gave_up = seen.gave_up.as_ref().map(gave_up).unwrap_or_default();
    let Some(point) = &seen.made else {
        return if has_passed {
            format!(
                "the test passed once, and then failed ahead of any fault:\n\n{said}\n\n{gave_up}\
                 It runs many times, and each run must start afresh: {AFRESH}.\n"
            )
        } else {
            format!("the test fails without any fault:\n\n{said}\n\n{gave_up}")
        };
    };
    let Point { subject, call, attempt, mishap } = point;
    let (title, place) = (subject.title(), &subject.place);
    let (fault, advice) = match mishap {
        Mishap::LostReply => (
            format!("the reply was lost: attempt {attempt} succeeded, its result was thrown away"),
            AFTER_A_LOST_REPLY,
        ),
        Mishap::Cut(wait) => (
            format!("attempt {attempt} was cut: it was dropped at its wait number {wait}"),
            AFTER_A_CUT,
        ),
    };
    let named =
        subject.name.iter().filter(|name| **name != title).map(|name| format!(", named {name:?},"));
    let named = named.collect::<String>();
    let test = test.filter(|name| *name != "main" && name.chars().all(is_in_a_path));
    let test = test.map(|name| format!(" {name}")).unwrap_or_default();
    let spared = subject.name.as_ref().unwrap_or(&title);
    format!(
        "`{title}` ({place}) is not safe to repeat.\n\n\
         In call {call} of `{title}`{named} {fault}, and the body ran again. The test then failed:\n\n\
         {said}\n\n\
         {gave_up}{advice}\n\n\
         If this cannot happen to `{title}`, as when it retries only what had no effect, spare it:\n    \
         let _safe = testing::leave_alone({spared:?});\n\
         If the test counts requests, assert their effect instead. It runs many times, so {AFRESH}.\n\n\
         To run this fault alone:\n    \
         {VARIABLE}={point} cargo test{test}\n"
    )
}

fn gave_up(GaveUp { function, reason, error }: &GaveUp) -> String {
    let is_by_a_guard = matches!(reason, StopReason::BudgetEmpty | StopReason::CircuitOpen);
    let guard = if is_by_a_guard {
        "\nA budget or a breaker in a `static` remembers the failures of the earlier runs."
    } else {
        ""
    };
    format!("The last call to give up was one of `{function}` ({reason}): {error}{guard}\n\n")
}

pub(super) fn of_panic(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic without a message")
}

pub(super) fn stuck(limit: Duration) -> String {
    let seconds = limit.as_secs();
    format!(
        "it has not ended after {seconds} s. It may wait for a lock or a message that an earlier attempt took"
    )
}

pub(super) fn sampled(taken: usize, found: usize) -> String {
    format!(
        "the test has {found} faults, so it runs a seeded sample of {taken}. Split it to run them all."
    )
}

pub(super) fn missed(count: usize) -> String {
    format!(
        "{count} of the runs did not make the call whose reply was to be lost. So that all runs are alike, {AFRESH}."
    )
}

pub(super) fn ran_alone(point: &Point) -> String {
    format!("the test passes with the fault {point}. Unset {VARIABLE} to run the others.")
}

pub(super) fn not_reached(asked: &str) -> String {
    format!("this test has no fault {asked:?}, which {VARIABLE} names, so it runs all that it has.")
}
