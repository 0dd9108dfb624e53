//! A call that has ended leaves nothing behind, though a success skips most of its own drop.

use futures_util::FutureExt;
use retry_runtime::{CircuitBreaker, RetryPolicy, Scope, retrying};
use std::io;
use testkit::time::secs;

const POLICY: RetryPolicy = RetryPolicy::fixed_delay(1, std::time::Duration::ZERO);

#[track_caller]
fn keeps_no_memory(call: impl Fn()) {
    // The first calls also fill a breaker's window, after which a success takes the short way.
    let calls = || (0..200).for_each(|_| call());
    calls();
    assert_eq!(allocation_counter::measure(calls).bytes_current, 0);
}

#[expect(clippy::unnecessary_wraps, reason = "a body ends with it")]
fn takes_its_scope() -> io::Result<()> {
    drop(Scope::current());
    Ok(())
}

#[test]
fn a_scope_that_was_taken_is_freed() {
    keeps_no_memory(|| retrying!(POLICY, { takes_its_scope() }).unwrap());
    keeps_no_memory(|| retrying!(POLICY, catch_panics, { takes_its_scope() }).unwrap());
}

#[test]
fn the_watch_for_a_slow_attempt_is_freed() {
    let breaker = CircuitBreaker::new().with_slow_threshold(secs(600));
    let call = || retrying!(POLICY, breaker = &breaker, async { io::Result::Ok(()) });
    keeps_no_memory(|| call().now_or_never().unwrap().unwrap());
}

#[cfg(feature = "test-util")]
#[test]
fn a_name_that_a_test_has_asked_for_is_freed() {
    let _faults = retry_runtime::testing::inject("it", |_| None);
    keeps_no_memory(|| retrying!(POLICY, name = "it", { io::Result::Ok(()) }).unwrap());
}

#[test]
fn a_time_limit_is_not_shown_to_the_next_call() {
    let limited = retrying!(POLICY, deadline = "1h", async { io::Result::Ok(()) });
    limited.now_or_never().unwrap().unwrap();
    let remaining = retrying!(POLICY, { io::Result::Ok(Scope::current().remaining()) });
    assert_eq!(remaining.unwrap(), None);
}

#[test]
fn the_last_attempt_of_a_guarded_call_makes_no_spare() {
    #[retry_runtime::fixed_delay_retry(0, "1s", catch_panics)]
    fn unwrap(value: std::rc::Rc<u8>) -> Result<usize, ()> {
        Ok(std::rc::Rc::strong_count(&{ value }))
    }
    assert_eq!(unwrap(7.into()), Ok(1));
}
