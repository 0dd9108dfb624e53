//! Rust 1.88 refuses a constant that refers to a breaker, so this cannot be among the tests of the
//! attributes, which run on that version too.

use retry_runtime::{CircuitBreaker, fixed_delay_retry};

#[test]
fn an_associated_constant_may_refer_to_a_static_breaker() {
    static SHARED: CircuitBreaker = CircuitBreaker::new().with_minimum_attempts(2);
    struct Client<T>(T);

    impl<T> Client<T> {
        const BREAKER: &'static CircuitBreaker = &SHARED;

        #[fixed_delay_retry(9, "0", breaker = Self::BREAKER, on_open = || 0)]
        fn call(runs: &mut u32) -> Result<(), u32> {
            *runs += 1;
            Err(*runs)
        }
    }
    assert_eq!(Client::<()>::call(&mut 0), Err(2));
}
