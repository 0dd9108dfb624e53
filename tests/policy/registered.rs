//! `register_classify!(Type => function)`.

use anyhow::Context;
use retry_runtime::ErrorClass::{Permanent, RetryAfter, Throttled, Transient};
use retry_runtime::{ClassifyExt, ErrorClass, classify, register_classify};
use std::error::Error;
use std::io;
use std::sync::Arc;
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
