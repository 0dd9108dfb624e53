use retry_runtime::{ErrorClass, exponential_backoff_retry, fixed_delay_retry};
use testkit::time::{secs, timed};

/// Each attempt moves to the next position and fails, until there are none left.
#[exponential_backoff_retry(2, "1s", "1h", multiplier = 10, progress = *at)]
async fn walk(at: &mut f64, script: &[f64], runs: &mut usize) -> Result<(), usize> {
    let Some(next) = script.get(*runs) else { return Ok(()) };
    (*at, *runs) = (*next, *runs + 1);
    Err(*runs)
}

#[tokio::test(start_paused = true)]
async fn a_new_highest_starts_the_count_and_the_backoff_again() {
    for (script, expected, waited) in [
        (&[6.0, 7.0, 8.0, 9.0, 10.0][..], Ok(()), 5),
        (&[5.0, 5.0, 5.0], Err(3), 11),
        (&[5.0, 5.0, 6.0, 6.0, 6.0], Err(5), 22),
        // Ground that was lost and won back is no progress.
        (&[9.0, 1.0, 8.0], Err(3), 11),
        (&[f64::NAN, f64::NAN, f64::NAN], Err(3), 11),
    ] {
        let ended = timed(walk(&mut 5.0, script, &mut 0)).await;
        assert_eq!(ended, (expected, secs(waited)), "{script:?}");
    }
}

#[test]
fn a_consumed_argument_is_restored_after_what_seemed_the_last_attempt() {
    #[fixed_delay_retry(1, "0", keep(done), progress = done.saturating_sub(1))]
    fn late(name: String, mut done: u32) -> Result<String, String> {
        done += 1;
        if done < 7 { Err(name) } else { Ok(name) }
    }
    assert_eq!(late("x".into(), 0), Ok("x".into()));
}

#[tokio::test(start_paused = true)]
async fn neither_a_permanent_error_nor_the_time_limit_yields_to_it() {
    #[fixed_delay_retry(1, "1s", progress = got.len(), max_elapsed = "5s",
        classify = |count| if *count == fatal { ErrorClass::Permanent } else { ErrorClass::Transient })]
    async fn call(got: &mut Vec<u8>, fatal: usize) -> Result<(), usize> {
        got.push(0);
        Err(got.len())
    }
    assert_eq!(call(&mut Vec::new(), 3).await, Err(3));
    assert_eq!(call(&mut Vec::new(), 99).await, Err(5));
}

#[tokio::test(start_paused = true)]
async fn reads_a_kept_variable_from_ahead_of_the_block_and_a_moved_self() {
    struct Pages(u32);
    impl Pages {
        #[fixed_delay_retry(1, "1s", keep(self), progress = self.0)]
        async fn owned(mut self) -> Result<u32, u32> {
            self.0 += 1;
            if self.0 < 5 { Err(self.0) } else { Ok(self.0) }
        }
    }
    #[fixed_delay_retry(1, "1s", keep(page), progress = page)]
    fn ahead() -> impl Future<Output = Result<u32, u32>> {
        let mut page = 0_u32;
        async move {
            page += 1;
            if page < 5 { Err(page) } else { Ok(page) }
        }
    }
    assert_eq!((Pages(0).owned().await, ahead().await), (Ok(5), Ok(5)));
}

#[test]
fn an_attempt_that_gains_ground_is_no_burden_for_the_guards() {
    use retry_runtime::{CircuitBreaker, RetryBudget};

    #[fixed_delay_retry(1, "0", progress = *done, breaker = breaker, budget = budget, on_open = || ())]
    fn copy(done: &mut u32, breaker: &CircuitBreaker, budget: &RetryBudget) -> Result<u32, ()> {
        *done += 1;
        if *done < 200 { Err(()) } else { Ok(*done) }
    }
    assert_eq!(copy(&mut 0, &CircuitBreaker::new(), &RetryBudget::new(20, 0.1)), Ok(200));
}
