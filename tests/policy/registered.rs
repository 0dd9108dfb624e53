//! `register_classify!(Type => function)`.

use anyhow::Context;
use retry_runtime::ErrorClass::{Permanent, RetryAfter, Throttled, Transient};
use retry_runtime::{
    Classify, ClassifyExt, ErrorClass, RetryPolicy, classify, fixed_delay_retry, register_classify,
    retrying,
};
use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;
use testkit::time::secs;

/// Stands for another crate's error.
#[derive(Debug, thiserror::Error)]
#[error("status {0}")]
struct Foreign(u16);

register_classify!(Foreign => |error| classify::http(error.0, None), io::Error => classify::io);

fn class(error: impl Error + Send + Sync + 'static) -> ErrorClass {
    classify::marked(&anyhow::Error::from(error))
}

#[test]
fn the_class_is_found_in_any_wrapper_and_the_error_stays_as_it_is() {
    let error = Err::<(), _>(Foreign(404)).context("loading").unwrap_err();
    assert_eq!((classify::marked(&error), error.is::<Foreign>()), (Permanent, true));
    assert_eq!(class(Arc::new(Foreign(429))), Throttled);
    assert_eq!(class(Err::<(), _>(Foreign(404)).throttled().unwrap_err()), Throttled);
}

#[test]
fn a_classifier_that_looks_at_sources_can_be_registered() {
    assert_eq!(class(io::Error::from(io::ErrorKind::NotFound)), Permanent);
    assert_eq!(class(io::Error::from(io::ErrorKind::TimedOut)), Transient);
    assert_eq!(class(io::Error::other(io::Error::other(Foreign(429)))), Throttled);
}

#[test]
fn of_two_registrations_the_more_cautious_counts_in_either_order() {
    #[derive(Debug, thiserror::Error)]
    #[error("two")]
    struct Two(ErrorClass, ErrorClass);
    register_classify!(Two => |error| error.0);
    register_classify!(Two => |error| error.1);

    let rising = [Transient, Throttled, RetryAfter(secs(0)), RetryAfter(secs(9)), Permanent];
    for pair in rising.windows(2) {
        assert_eq!([class(Two(pair[0], pair[1])), class(Two(pair[1], pair[0]))], [pair[1]; 2]);
    }
}

/// How often a function that fails with this error runs.
macro_rules! runs {
    ($kind:ty, $error:expr) => {{
        #[fixed_delay_retry(1, "0")]
        fn call(runs: &mut u32) -> Result<(), $kind> {
            *runs += 1;
            Err($error)
        }
        let mut runs = 0;
        call(&mut runs).unwrap_err();
        runs
    }};
}

const ONCE_MORE: RetryPolicy = RetryPolicy::fixed_delay(1, Duration::ZERO);

#[test]
fn the_class_counts_where_the_type_is_the_error_itself() {
    #[derive(Debug, Classify, thiserror::Error)]
    #[classify(transient)]
    enum Own {
        #[error(transparent)]
        Foreign(Foreign),
    }
    assert_eq!([runs!(Foreign, Foreign(404)), runs!(Foreign, Foreign(503))], [1, 2]);
    assert_eq!(runs!(Box<Foreign>, Box::new(Foreign(404))), 1);
    assert_eq!(runs!(io::Error, io::ErrorKind::NotFound.into()), 1);
    assert_eq!(runs!(Own, Own::Foreign(Foreign(404))), 1);

    let mut runs = 0;
    let outcome = retrying!(ONCE_MORE, {
        runs += 1;
        Err::<(), _>(Foreign(404))
    });
    assert!(outcome.is_err() && runs == 1);
}

#[tokio::test]
async fn reqwests_error_keeps_its_class_under_its_alias() {
    register_classify!(reqwest::Error => classify::reqwest);
    #[fixed_delay_retry(1, "0")]
    async fn fetch(runs: &mut u32) -> reqwest::Result<()> {
        *runs += 1;
        reqwest::Client::builder().user_agent("\n").build().map(drop)
    }
    let mut runs = 0;
    assert!(fetch(&mut runs).await.is_err() && runs == 1);
}

#[tokio::test]
async fn a_generic_error_that_is_static_keeps_its_class() {
    #[derive(Debug, Classify, thiserror::Error)]
    #[classify(permanent)]
    #[error("derived")]
    struct Derived;
    #[fixed_delay_retry(1, "0")]
    fn inline<E: Error + 'static>(make: fn() -> E, runs: &mut u32) -> Result<(), E> {
        *runs += 1;
        Err(make())
    }
    #[fixed_delay_retry(1, "0", timeout = "1h", on_timeout = make)]
    async fn later<E>(make: fn() -> E, runs: &mut u32) -> Result<(), E>
    where
        E: Error + Send + 'static,
    {
        *runs += 1;
        Err(make())
    }
    let mut runs = 0;
    assert!(inline(|| Derived, &mut runs).is_err() && inline(|| Foreign(404), &mut runs).is_err());
    assert!(later(|| Derived, &mut runs).await.is_err());
    assert_eq!(runs, 3);
}

#[test]
fn an_error_that_may_borrow_still_compiles() {
    #[derive(Clone, Copy, Debug, thiserror::Error)]
    #[error("{0}")]
    struct Borrowing<'a>(&'a str);
    impl Borrowing<'_> {
        #[fixed_delay_retry(0, "0")]
        fn itself(&self) -> Result<(), Self> {
            Err(*self)
        }
    }
    struct Holder<E>(E);
    impl<E: Error + Send + Sync + Copy> Holder<E> {
        #[fixed_delay_retry(0, "0")]
        fn of_the_impl(&self) -> Result<(), E> {
            Err(self.0)
        }
    }
    #[fixed_delay_retry(0, "0")]
    fn of_the_function<E: Error + Send + Sync + Unpin + Copy>(error: E) -> Result<(), Box<E>> {
        Err(Box::new(error))
    }
    #[fixed_delay_retry(0, "0")]
    fn elided(text: &str) -> Result<(), Borrowing<'_>> {
        Err(Borrowing(text))
    }
    #[derive(Classify)]
    #[classify(transient)]
    enum Wide<E: Error + Send + Sync + Unpin> {
        Any(E),
    }

    let text = String::from("short");
    let error = elided(&text).unwrap_err();
    assert!(error.itself().is_err() && Holder(error).of_the_impl().is_err());
    assert!(of_the_function(error).is_err());
    assert!(retrying!(ONCE_MORE, -> Result<(), Borrowing<'_>> { Err(error) }).is_err());
    assert_eq!(Wide::Any(error).classify(), Transient);
}
