//! What `every_fault` says. A stranger should know from it which function ran twice, why, and what to do.

use super::run::{GaveUp, Mishap, Point, Seen};
use super::search::VARIABLE;
use super::subject::is_in_a_path;
use crate::policy::reason::StopReason;
use std::time::Duration;

pub(super) const NO_CALL: &str = "\
the test made no retried call, so `every_fault` had nothing to test.

It sees the attempts of attributes, `retrying!`, the layers and `Retries::attempt` on the test's own thread.
If the call is in a task on another thread, take the test along: `tokio::spawn(Scope::current().attach(work))`.
";

pub(super) const OTHER_THREADS: &str = "\
the test's spawned tasks run on other threads, so their calls get no faults. \
Use a plain `#[tokio::test]`, or take the test along: `tokio::spawn(Scope::current().attach(work))`.";

const AFTER_A_LOST_REPLY: &str = "\
A reply can be lost after the work is done, so the body must be able to run twice. Do one of these:
  - Send the same key each time: add `context = ctx` and use `ctx.idempotency_key()`, or make the key outside the body.
    An inner call of another block or profile makes a new key each time that the body runs, so pass this one down to it.
  - Make the second run harmless: set in place of adding, and accept \"already exists\" or \"not found\".
  - Change a `&mut` argument or shared state only once nothing can fail, or reset it as the body begins.
  - Retry each step by itself, or call `ctx.no_more_retries()` ahead of the step that must not be repeated.
    In a retried `impl` block, mark that step's method `#[no_retry(once)]`.";

const AFTER_A_CUT: &str = "\
A timeout or a hedge can drop an attempt at any `.await`, and the code behind it then never runs. Do one of these:
  - Send the same key each time: add `context = ctx` and use `ctx.idempotency_key()`, or make the key outside the body.
    An inner call of another block or profile makes a new key each time that the body runs, so pass this one down to it.
  - Clean up in a `Drop`: hold a lock, a flag or a temporary file through a guard.
  - Spawn tasks in a `JoinSet`, which ends them with the attempt, and put each in `Scope::current().attach(..)`.
  - Let the body accept what an earlier attempt has left, or reset that as it begins. `on_retry` gets no error for this fault.
  - Retry each step by itself, or call `ctx.no_more_retries()` ahead of the step that must not be repeated.
    In a retried `impl` block, mark that step's method `#[no_retry(once)]`.";

const WITHOUT_A_BODY: &str = "\
A request can have its effect though no reply arrives, so it must be able to go twice. Do one of these:
  - Give it a key that is the same each time, such as an `Idempotency-Key` header, and have the server honour that.
  - Make the second request harmless: set in place of adding, and accept \"already exists\" or \"not found\".
  - Do not send it again. `RetryLayer` has `with_retry_if` for that, and `RetryMiddleware` spares a `POST` without a key.";

const NOT_RUN_AGAIN: &str = "\
The fault has no error of its own. So `on_retry` and `next_delay` must accept an event without one, and a loop
must give the `TimedOut` that stands for it to `Retries::failed`.";

const AFRESH: &str = "make the fakes, files and profiles inside the closure";

/// `said` is the test's own message. `has_passed` tells whether an earlier run has.
pub(super) fn failed(seen: &Seen, said: &str, test: Option<&str>, has_passed: bool) -> String {
    let said = format!("    {}\n\n", said.trim_end().replace('\n', "\n    "));
    let said = said + &seen.gave_up.as_ref().map(gave_up).unwrap_or_default();
    match &seen.made {
        Some(point) => finding(point, seen.ran_again, &said) + &alone(point, test),
        None if has_passed => format!(
            "the test passed once, and then failed ahead of any fault:\n\n{said}\
             It runs many times, and each run must start afresh: {AFRESH}.\n"
        ),
        None => format!(
            "the test fails without any fault, with the waits between attempts skipped:\n\n{said}"
        ),
    }
}

fn finding(point: &Point, ran_again: bool, said: &str) -> String {
    let (subject, call) = (&point.subject, point.call);
    let (title, place, fault) = (subject.title(), &subject.place, fault(point));
    let (verdict, then) = if ran_again {
        ("is not safe to repeat", "The body ran again, and the test then failed")
    } else {
        ("was not retried after a fault", "The test failed before the body could run again")
    };
    let advice = match point.mishap {
        _ if !ran_again => NOT_RUN_AGAIN,
        _ if !subject.has_body => WITHOUT_A_BODY,
        Mishap::LostReply => AFTER_A_LOST_REPLY,
        Mishap::Cut(_) | Mishap::EarlyCut(_) => AFTER_A_CUT,
    };
    let name = subject.name.as_ref().unwrap_or(&title);
    let named = if *name == title { String::new() } else { format!(", named {name:?},") };
    let (who, spare) = if title == *place {
        (
            format!("The `Retries` of {place}"),
            "leave_alone(\"name\"); // after `with_name(\"name\")`".to_owned(),
        )
    } else {
        (format!("`{title}` ({place})"), format!("leave_alone({name:?});"))
    };
    format!(
        "{who} {verdict}.\n\n\
         In call {call} of `{title}`{named} {fault}. {then}:\n\n\
         {said}{advice}\n\n\
         If this cannot happen here, as when it retries only what had no effect, spare it:\n    \
         let _safe = testing::{spare}\n\
         If the test counts requests, assert their effect instead. It runs many times, so {AFRESH}.\n\n"
    )
}

fn fault(Point { attempt, mishap, .. }: &Point) -> String {
    let cut = |wait| {
        format!(
            "attempt {attempt} was cut: it was dropped in its wait number {wait} at an `.await`"
        )
    };
    match *mishap {
        Mishap::LostReply => format!(
            "the reply was lost: attempt {attempt} succeeded, and its result was thrown away"
        ),
        Mishap::Cut(wait) => cut(wait),
        Mishap::EarlyCut(wait) => cut(wait) + ", while other tasks went on with its work",
    }
}

fn alone(point: &Point, test: Option<&str>) -> String {
    let test = test.filter(|name| *name != "main" && name.chars().all(is_in_a_path));
    let test = test.map(|name| format!(" {name}")).unwrap_or_default();
    format!("To run this fault alone:\n    {VARIABLE}={point} cargo test{test}\n")
}

fn gave_up(GaveUp { function, reason, error }: &GaveUp) -> String {
    let caution = match reason {
        StopReason::BudgetEmpty | StopReason::CircuitOpen => {
            "\nA budget or a breaker in a `static` remembers the failures of the earlier runs."
        }
        StopReason::RetriesExhausted | StopReason::MaxElapsed => {
            "\nIf it would have succeeded later: a fault uses one retry, and a fake sees no time pass between attempts."
        }
        _ => "",
    };
    format!("The last call to give up was one of `{function}` ({reason}): {error}{caution}\n\n")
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
    format!(
        "the test passes with the fault {point}. Unset {VARIABLE} to run the others. \
         If it fails only among them, the runs share state: {AFRESH}."
    )
}

pub(super) fn not_reached(asked: &str) -> String {
    format!("this test has no fault {asked:?}, which {VARIABLE} names, so it runs all that it has.")
}

pub(super) fn no_faults(test: Option<&str>) -> String {
    let test = test.unwrap_or("the test");
    format!(
        "{test} got no faults, because its calls are left alone or no retry could follow their attempts."
    )
}

#[cfg(test)]
mod tests {
    use super::super::subject::Subject;
    use super::{Mishap, Point, alone};

    #[test]
    fn the_command_names_a_thread_only_if_that_can_be_a_test() {
        let (function, place) = ("f".to_owned(), String::new());
        let (owner, name, profile) = (None, None, None);
        let subject =
            Subject { module: "m", function, owner, name, profile, place, has_body: true };
        let point =
            Point { subject: subject.into(), call: 1, attempt: 1, mishap: Mishap::LostReply };
        for (thread, end) in [("a::b", "test a::b\n"), ("main", "test\n"), ("a; b", "test\n")] {
            assert!(alone(&point, Some(thread)).ends_with(end), "{thread}");
        }
    }
}
