//! A class is found through each ordinary way of wrapping an error.

use anyhow::Context;
use retry_runtime::{
    Classify, ClassifyExt, ErrorClass, Marked, Retries, RetryPolicy, StopReason, classify,
    fixed_delay_retry, register_classify, retrying,
};
use std::error::Error;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

type BoxError = Box<dyn Error + Send + Sync>;

/// Whether a function that returns this error stops after one run.
macro_rules! stops {
    ($kind:ty, $error:expr $(, $($options:tt)*)?) => {{
        #[fixed_delay_retry(1, "0" $(, $($options)*)?)]
        fn call(runs: &mut u32) -> Result<(), $kind> {
            *runs += 1;
            Err($error)
        }
        let mut runs = 0;
        assert!(call(&mut runs).is_err());
        runs == 1
    }};
}

#[derive(Debug, Classify, thiserror::Error)]
#[classify(permanent)]
#[error("declined")]
struct Declined;

#[derive(Debug, Classify, thiserror::Error)]
#[classify(transient)]
#[error("flaky")]
struct Flaky(#[source] Declined);

#[derive(Debug, thiserror::Error)]
#[error("underived")]
struct Underived<E: Error + 'static>(#[source] E);

fn marked() -> Marked {
    Err::<(), _>("marked").permanent().unwrap_err()
}

#[test]
fn a_derived_class_is_found_through_every_wrapper() {
    let context = || Err::<(), _>(Declined).context("paying").context("checking out").unwrap_err();
    assert!(stops!(anyhow::Error, Declined.into()));
    assert!(stops!(anyhow::Error, Box::new(Declined).into()));
    assert!(stops!(anyhow::Error, Arc::new(Declined).into()));
    assert!(stops!(anyhow::Error, Err::<(), _>(Declined).context("paying").unwrap_err()));
    assert!(stops!(anyhow::Error, io::Error::other(Declined).into()));
    assert!(stops!(anyhow::Error, (Arc::new(Declined) as Arc<dyn Error + Send + Sync>).into()));
    assert!(stops!(eyre::Report, Declined.into()));
    assert!(stops!(eyre::Report, eyre::Report::new(Declined).wrap_err("paying")));
    assert!(stops!(Box<dyn Error>, Declined.into()));
    assert!(stops!(Box<dyn Error + Send>, Box::new(Declined)));
    assert!(stops!(BoxError, Declined.into()));
    assert!(stops!(Arc<dyn Error + Send + Sync>, Arc::new(Declined)));
    assert!(stops!(Box<Declined>, Box::new(Declined)));
    assert!(stops!(Arc<Declined>, Arc::new(Declined)));
    assert!(stops!(Rc<Declined>, Rc::new(Declined)));
    assert!(stops!(&'static Declined, &Declined));
    assert!(stops!(io::Error, io::Error::other(Declined)));
    assert!(stops!(Arc<io::Error>, Arc::new(io::Error::other(Declined))));
    assert!(stops!(anyhow::Error, Arc::new(io::Error::other(Declined)).into()));
    assert!(stops!(anyhow::Error, Box::new(io::Error::other(Declined)).into()));
    assert!(stops!(Arc<anyhow::Error>, Arc::new(Declined.into())));
    assert!(stops!(Arc<anyhow::Error>, Arc::new(marked().into())));
    assert!(stops!(Rc<eyre::Report>, Rc::new(Declined.into())));
    assert!(stops!(Arc<BoxError>, Arc::new(Declined.into())));
    assert!(stops!(&'static anyhow::Error, Box::leak(Box::new(Declined.into()))));
    assert!(stops!(Underived<Declined>, Underived(Declined)));
    assert!(stops!(Underived<io::Error>, Underived(io::Error::other(Declined))));

    let mut retries = Retries::new(RetryPolicy::lambda());
    assert_eq!(retries.failed_with(&*context()).unwrap_err(), StopReason::Permanent);
    let boxed: BoxError = context().into();
    assert_eq!(classify::marked(&boxed), ErrorClass::Permanent);
}

#[test]
fn a_pointer_passes_on_the_class_of_a_type_that_is_no_error() {
    #[derive(Classify)]
    #[classify(permanent)]
    struct Code;
    assert!(stops!(Box<Code>, Box::new(Code)));
}

#[test]
fn the_outermost_type_decides() {
    assert!(!stops!(Flaky, Flaky(Declined)));
    assert!(!stops!(anyhow::Error, Flaky(Declined).into()));
}

#[test]
fn an_expression_finds_the_class_too() {
    let mut runs = 0;
    let outcome = retrying!(RetryPolicy::fixed_delay(1, Duration::ZERO), {
        runs += 1;
        Err::<(), BoxError>(Declined.into())
    });
    assert!(outcome.is_err() && runs == 1);
}

#[derive(Debug, Classify, thiserror::Error)]
#[classify(transient)]
enum Wide {
    #[error("marked")]
    Marked(#[source] Marked),
    #[error(transparent)]
    Derived(Declined),
    #[error(transparent)]
    Other(anyhow::Error),
    #[error("optional")]
    Optional { code: u16, source: Option<BoxError> },
    #[error(transparent)]
    Nested(Box<Self>),
    #[error("stated")]
    #[classify(transient)]
    Stated(#[source] Declined),
}

#[test]
fn only_an_enums_default_transient_yields_to_what_is_inside() {
    assert!(stops!(Wide, Wide::Marked(marked())));
    assert!(stops!(Wide, Wide::Derived(Declined)));
    assert!(stops!(Wide, Wide::Other(Declined.into())));
    assert!(stops!(Wide, Wide::Other(marked().into())));
    assert!(stops!(Wide, Wide::Optional { code: 1, source: Some(Declined.into()) }));
    assert!(stops!(anyhow::Error, Wide::Nested(Box::new(Wide::Derived(Declined))).into()));
    assert!(!stops!(Wide, Wide::Optional { code: 1, source: None }));
    assert!(!stops!(Wide, Wide::Other(anyhow::anyhow!("down"))));
    assert!(!stops!(Wide, Wide::Stated(Declined)));
}

#[test]
fn any_other_default_is_final() {
    #[derive(Classify)]
    #[classify(permanent)]
    enum Strict {
        Over(Flaky),
    }
    assert!(stops!(Strict, Strict::Over(Flaky(Declined))));
}

#[test]
fn a_ready_made_classifier_never_lets_a_deeper_type_cause_a_retry() {
    use io::ErrorKind::NotFound;
    assert!(stops!(io::Error, io::Error::new(NotFound, Flaky(Declined)), classify = classify::io));
    assert!(stops!(io::Error, io::Error::other(Declined), classify = classify::io));
    assert!(stops!(Box<io::Error>, Box::new(NotFound.into()), classify = classify::io));
    assert!(stops!(anyhow::Error, Declined.into(), classify = classify::inside(classify::io)));
}

#[test]
fn a_mark_passes_into_an_io_error_with_its_kind() {
    #[fixed_delay_retry(1, "0")]
    fn call(runs: &mut u32) -> io::Result<u8> {
        *runs += 1;
        Ok(Err(io::Error::from(io::ErrorKind::BrokenPipe)).permanent()?)
    }
    let mut runs = 0;
    assert_eq!((call(&mut runs).unwrap_err().kind(), runs), (io::ErrorKind::BrokenPipe, 1));
}

#[test]
fn a_borrowed_error_still_compiles_and_keeps_the_classes_below_it() {
    type Alias<'a, T> = Result<T, Box<dyn Error + 'a>>;
    #[derive(Classify)]
    #[classify(transient)]
    enum Holder<'a> {
        Boxed(Box<dyn Error + 'a>),
    }
    #[fixed_delay_retry(1, "0")]
    fn boxed<'a>(error: &'a dyn Error, runs: &mut u32) -> Result<(), Box<dyn Error + 'a>> {
        *runs += 1;
        Err(Box::new(error))
    }
    #[fixed_delay_retry(1, "0")]
    fn aliased<'a>(error: &'a dyn Error, runs: &mut u32) -> Alias<'a, ()> {
        *runs += 1;
        Err(Box::new(error))
    }
    #[fixed_delay_retry(1, "0")]
    fn borrowed_value<'a>(_: &'a str, runs: &mut u32) -> Result<&'a str, BoxError> {
        *runs += 1;
        Err(Declined.into())
    }
    let (error, mut runs) = (Underived(Declined), 0);
    assert!(boxed(&error, &mut runs).is_err() && aliased(&error, &mut runs).is_err());
    assert!(borrowed_value("", &mut runs).is_err());
    assert_eq!((runs, Holder::Boxed(Box::new(&error)).classify()), (3, ErrorClass::Permanent));
}

/// Each row of the manual's table: the class is lost, and the fix brings it back.
#[test]
fn what_rust_hides_has_a_fix() {
    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct Hiding(Declined);
    #[derive(Debug, Classify, thiserror::Error)]
    #[classify(transparent)]
    #[error(transparent)]
    struct Showing(Declined);
    #[derive(Debug, Classify, thiserror::Error)]
    #[classify(permanent)]
    #[error("generic")]
    struct Generic<T>(T);
    register_classify!(Generic<u8>);

    assert!(!stops!(anyhow::Error, Hiding(Declined).into()));
    assert!(stops!(anyhow::Error, Showing(Declined).into()));

    assert!(!stops!(anyhow::Error, Generic(1_u16).into()));
    assert!(stops!(anyhow::Error, Generic(1_u8).into()));
}

#[test]
fn a_holder_that_is_no_error_needs_a_rule() {
    struct Hiding(anyhow::Error);
    #[derive(Classify)]
    struct Showing(#[classify(with = classify::marked)] anyhow::Error);
    #[derive(Classify)]
    #[classify(transient)]
    enum Optional {
        Hiding(Option<Declined>),
        #[classify(with = |error| error.as_ref().map_or(ErrorClass::Transient, Declined::classify))]
        Showing(Option<Declined>),
    }

    assert!(Hiding(Declined.into()).0.is::<Declined>());
    assert!(!stops!(Hiding, Hiding(Declined.into())));
    assert!(stops!(Showing, Showing(Declined.into())));
    assert!(!stops!(Optional, Optional::Hiding(Some(Declined))));
    assert!(stops!(Optional, Optional::Showing(Some(Declined))));
}

#[test]
fn a_mark_carries_a_class_through_a_conversion_or_under_a_context() {
    fn in_anyhow() -> anyhow::Result<()> {
        Err(Declined.into())
    }
    fn in_a_box() -> Result<(), BoxError> {
        Err(Declined.into())
    }
    assert!(!stops!(BoxError, in_anyhow().unwrap_err().into()));
    assert!(stops!(BoxError, in_anyhow().classified_by(classify::marked).unwrap_err().into()));
    assert!(!stops!(anyhow::Error, anyhow::Error::from_boxed(in_a_box().unwrap_err())));
    assert!(stops!(anyhow::Error, in_a_box().classified_by(classify::marked).unwrap_err().into()));

    assert!(!stops!(anyhow::Error, anyhow::anyhow!("down").context(Declined)));
    assert!(stops!(anyhow::Error, Err::<(), _>("down").permanent().context(Declined).unwrap_err()));
}

#[test]
fn a_chain_that_leads_back_to_itself_ends() {
    #[derive(Debug)]
    struct Plain;
    #[derive(Debug, Classify)]
    #[classify(transient)]
    enum Derived {
        Loop,
    }
    macro_rules! its_own_source {
        ($($kind:ty),*) => {$(
            impl std::fmt::Display for $kind {
                fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    f.write_str("again")
                }
            }
            impl Error for $kind {
                fn source(&self) -> Option<&(dyn Error + 'static)> {
                    Some(self)
                }
            }
        )*};
    }
    its_own_source!(Plain, Derived);

    let events = testkit::events::Events::collect(true);
    assert!(!stops!(Plain, Plain));
    assert!(!stops!(Derived, Derived::Loop));
    assert!(!stops!(BoxError, Derived::Loop.into()));
    assert!(!stops!(io::Error, io::Error::other(Plain), classify = classify::io));
    assert!(!stops!(BoxError, Plain.into(), classify = classify::inside(classify::io)));
    assert_eq!(events.json()[0]["error"], "again: ...");
    assert!(stops!(anyhow::Error, (0..1000).fold(Declined.into(), anyhow::Error::context)));
}
