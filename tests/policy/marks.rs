use anyhow::Context;
use retry_runtime::{Classify, ClassifyExt, ErrorClass, Marked, classify};
use std::error::Error;
use std::io;
use testkit::time::secs;

fn missing() -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::NotFound, "no such order"))
}

fn class(error: &dyn Error) -> Option<ErrorClass> {
    retry_runtime::__private::marked_class(error.source())
}

#[test]
fn each_method_marks_its_class() {
    #[derive(Debug, Classify, thiserror::Error)]
    #[classify(throttled)]
    #[error("busy")]
    struct Busy;

    for (marked, expected) in [
        (missing().permanent(), ErrorClass::Permanent),
        (missing().overloaded(), ErrorClass::Overloaded),
        (missing().throttled(), ErrorClass::Throttled),
        (missing().retry_after(secs(7)), ErrorClass::RetryAfter(secs(7))),
        (missing().classified_by(classify::io), ErrorClass::Permanent),
        (Err(Busy).classified(), ErrorClass::Throttled),
        (missing().permanent().throttled(), ErrorClass::Throttled),
    ] {
        assert_eq!(class(&marked.unwrap_err()), Some(expected));
    }
    assert_eq!(Ok::<_, io::Error>(1).permanent().unwrap(), 1);
}

#[test]
fn the_message_and_the_original_error_stay() {
    let marked: [Box<dyn Error>; 4] = [
        missing().permanent().unwrap_err().into(),
        missing().map_err(anyhow::Error::from).permanent().unwrap_err().into(),
        missing().map_err(Box::<dyn Error + Send + Sync>::from).permanent().unwrap_err().into(),
        missing().map_err(Box::<dyn Error>::from).permanent().unwrap_err().into(),
    ];
    for error in marked {
        assert_eq!(error.to_string(), "no such order");
        assert_eq!(format!("{error:?}"), format!("{:?}", missing().unwrap_err()));
        assert_eq!(class(&*error), Some(ErrorClass::Permanent));
        let mark = error.source().unwrap();
        assert_eq!(format!("{mark} / {mark:?}"), "marked Permanent / marked Permanent");
        assert!(mark.source().unwrap().is::<io::Error>());
    }
    assert_eq!(Err::<(), _>(String::from("text")).permanent().unwrap_err().to_string(), "text");
}

#[test]
fn a_mark_survives_wrapping() {
    #[derive(Debug, thiserror::Error)]
    enum Outer {
        #[error(transparent)]
        Transparent(Marked),
        #[error(transparent)]
        Anyhow(anyhow::Error),
        #[error("outer")]
        Sourced(#[source] Marked),
    }
    let mark = || missing().permanent().unwrap_err();
    let wrapped: [Box<dyn Error>; 6] = [
        Outer::Transparent(mark()).into(),
        Outer::Anyhow(mark().into()).into(),
        Outer::Sourced(mark()).into(),
        io::Error::other(mark()).into(),
        anyhow::Error::from(mark()).into(),
        missing().permanent().context("one").context("two").unwrap_err().into(),
    ];
    for error in wrapped {
        assert_eq!(class(&*error), Some(ErrorClass::Permanent), "{error:?}");
    }
    assert_eq!(class(&missing().unwrap_err()), None);
}
