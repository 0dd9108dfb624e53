//! Which class and text a function sees, for each mix of traits that an error can have.

use crate::flaky::Flaky;
use anyhow::Context;
use retry_runtime::{
    Classify, ClassifyExt, ErrorClass, Marked, RetryPolicy, fixed_delay_retry, retry,
};
use std::error::Error;
use std::{fmt, io, ops};
use testkit::events::Events;
use testkit::time::{secs, timed};

/// The runs and the reported text, which must be the same with and without options.
macro_rules! seen {
    ($kind:ty, $error:expr) => {{
        #[fixed_delay_retry(1, "0")]
        fn plain(work: &Flaky) -> Result<u32, $kind> {
            work.run().map_err(|_| $error)
        }
        #[fixed_delay_retry(1, "0", retry_if = |_| true)]
        fn with_option(work: &Flaky) -> Result<u32, $kind> {
            work.run().map_err(|_| $error)
        }
        let [first, second] = [plain, with_option].map(|call| {
            let (events, work) = (Events::collect(true), Flaky::always());
            assert!(call(&work).is_err());
            (work.runs(), events.json()[0]["error"].as_str().unwrap().to_owned())
        });
        assert_eq!(first, second);
        first
    }};
}

fn marked() -> Marked {
    Err::<(), _>("marked").permanent().unwrap_err()
}

/// `TEXT` is 2 with `Display` and `Debug`, 1 with `Debug` alone, and 0 with neither. `CLASS` is
/// 2 with `Classify`, 1 with a pointer to a marked error, and 0 with neither.
struct Mix<const TEXT: u8, const CLASS: u8>(Marked);

impl<const CLASS: u8> fmt::Display for Mix<2, CLASS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("display")
    }
}

macro_rules! debug {
    ($($text:literal)*) => {$(
        impl<const CLASS: u8> fmt::Debug for Mix<$text, CLASS> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("debug")
            }
        }
    )*};
}
debug!(1 2);

impl<const TEXT: u8> Classify for Mix<TEXT, 2> {
    fn classify(&self) -> ErrorClass {
        ErrorClass::Permanent
    }
}

impl<const TEXT: u8> ops::Deref for Mix<TEXT, 1> {
    type Target = Marked;
    fn deref(&self) -> &Marked {
        &self.0
    }
}

#[test]
fn every_mix_of_traits() {
    macro_rules! check {
        ($($text:literal $class:literal => $runs:literal $expected:literal,)*) => {$(
            let (runs, text) = seen!(Mix<$text, $class>, Mix(marked()));
            assert!(runs == $runs && text.ends_with($expected), "{} {}: {runs} {text}", $text, $class);
        )*};
    }
    check! {
        2 2 => 1 "display", 2 1 => 1 "display: marked", 2 0 => 2 "display",
        1 2 => 1 "Mix<1, 2>", 1 1 => 1 "Mix<1, 1>", 1 0 => 2 "Mix<1, 0>",
        0 2 => 1 "Mix<0, 2>", 0 1 => 1 "Mix<0, 1>", 0 0 => 2 "Mix<0, 0>",
    }
}

#[test]
fn marks_are_found_in_every_common_error_type() {
    assert_eq!(
        seen!(anyhow::Error, Err::<(), _>(marked()).context("outer").unwrap_err()),
        (1, "outer: marked".into())
    );
    assert_eq!(seen!(Box<dyn Error>, marked().into()).0, 1);
    assert_eq!(seen!(Box<dyn Error + Send + Sync>, anyhow::Error::from(marked()).into()).0, 1);
    assert_eq!(seen!(io::Error, io::Error::other(marked())).0, 1);
    assert_eq!(seen!(Marked, marked()).0, 1);
    assert_eq!(seen!(io::Error, io::ErrorKind::NotFound.into()).0, 2);
    assert_eq!(seen!(anyhow::Error, anyhow::anyhow!("unmarked")).0, 2);
}

#[derive(Debug, Classify, thiserror::Error)]
#[error("own")]
enum Own {
    #[classify(transient)]
    OverMark(#[source] Marked),
    #[classify(permanent)]
    Fatal,
}

#[test]
fn the_own_type_comes_before_a_mark_and_a_mark_before_a_type_in_the_chain() {
    assert_eq!(seen!(Own, Own::OverMark(marked())).0, 2);
    assert_eq!(seen!(anyhow::Error, Own::OverMark(marked()).into()).0, 1);
    assert_eq!(seen!(Box<Own>, Box::new(Own::OverMark(marked()))).0, 1);
    assert_eq!(seen!(anyhow::Error, Err::<(), _>(Own::Fatal).throttled().unwrap_err().into()).0, 2);
}

#[test]
fn a_generic_error_has_what_its_bounds_say() {
    #[fixed_delay_retry(1, "0")]
    fn bounded<E: Classify>(work: &Flaky, error: fn() -> E) -> Result<u32, E> {
        work.run().map_err(|_| error())
    }
    #[fixed_delay_retry(1, "0")]
    fn not_static<E: Error>(work: &Flaky, error: impl Fn() -> E) -> Result<u32, E> {
        work.run().map_err(|_| error())
    }
    assert!(bounded(&Flaky::new(1), || Own::Fatal).is_err());
    assert!(not_static(&Flaky::new(1), || Own::Fatal).is_ok());
    let mark = marked();
    assert!(not_static(&Flaky::new(1), || &mark).is_err());
}

#[tokio::test(start_paused = true)]
async fn lambdas_two_lanes() {
    #[retry(RetryPolicy::lambda(), classify = |class| *class, context = ctx, on_retry = |event| log.push(event.retry_count()), keep(classes))]
    async fn call(
        classes: &mut dyn Iterator<Item = ErrorClass>,
        log: &mut Vec<u32>,
    ) -> Result<u32, ErrorClass> {
        classes.next().map_or(Ok(ctx.retry_count()), Err)
    }
    let mut log = Vec::new();
    let mut mixed = [
        ErrorClass::Throttled,
        ErrorClass::Transient,
        ErrorClass::Throttled,
        ErrorClass::Transient,
    ]
    .into_iter();
    assert_eq!(timed(call(&mut mixed, &mut log)).await, (Ok(2), secs(183)));
    assert_eq!(log, [1, 2, 3, 4]);
    let mut throttled = std::iter::repeat(ErrorClass::Throttled);
    assert_eq!(
        timed(call(&mut throttled, &mut log)).await,
        (Err(ErrorClass::Throttled), secs(21_511))
    );
}
