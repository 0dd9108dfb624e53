use retry_runtime::{RetryBudget, fixed_delay_retry};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use testkit::time::secs;

#[fixed_delay_retry(-1, "0", budget = budget)]
fn call(budget: &RetryBudget, runs: &AtomicU32, succeeds: bool) -> Result<(), ()> {
    runs.fetch_add(1, Relaxed);
    if succeeds { Ok(()) } else { Err(()) }
}

#[test]
fn fractions_add_up_to_whole_tokens_and_stop_at_the_capacity() {
    for (refill, successes) in [(0.1, 10), (1.0 / 3.0, 3), (0.001, 1000), (1.0, 1)] {
        let (budget, runs) = (RetryBudget::new(2, refill), AtomicU32::new(0));
        call(&budget, &runs, false).unwrap_err();
        assert_eq!(runs.load(Relaxed), 3);
        let available: Vec<u32> = (0..successes * 4)
            .map(|_| call(&budget, &runs, true).map(|()| budget.available()).unwrap())
            .collect();
        let expected: Vec<u32> =
            (1..=successes * 4).map(|done| (done / successes).min(2)).collect();
        assert_eq!(available, expected, "{refill}");
    }
}

#[test]
fn extreme_values_do_not_overflow() {
    let (budget, runs) = (RetryBudget::new(3, f64::INFINITY), AtomicU32::new(0));
    call(&budget, &runs, false).unwrap_err();
    call(&budget, &runs, true).unwrap();
    assert_eq!(budget.available(), 3);
    assert_eq!(RetryBudget::new(u32::MAX, 0.0).available(), u32::MAX);
}

#[test]
fn threads_spend_each_token_once() {
    let (budget, runs) = (RetryBudget::new(1000, 0.0), AtomicU32::new(0));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| call(&budget, &runs, false));
        }
    });
    assert_eq!(runs.load(Relaxed), 1004);
}

#[test]
#[should_panic(expected = "must be zero or more")]
fn a_refill_that_is_no_number_is_refused() {
    let _ = RetryBudget::new(1, f64::NAN);
}

#[tokio::test(start_paused = true)]
async fn it_fills_in_ten_minutes_unless_its_refill_is_zero() {
    for (refill, expected) in [(0.1, [0, 1, 10, 20, 20]), (0.0, [0; 5])] {
        let budget = RetryBudget::new(20, refill);
        tokio::time::sleep(secs(3600)).await;
        call(&budget, &AtomicU32::new(0), false).unwrap_err();
        for (pause, tokens) in [29, 1, 270, 300, 86_400].into_iter().zip(expected) {
            tokio::time::sleep(secs(pause)).await;
            assert_eq!(budget.available(), tokens, "{refill} {pause}");
        }
    }
}
