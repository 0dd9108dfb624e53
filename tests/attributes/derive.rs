use retry_runtime::ErrorClass::{Permanent, RetryAfter, Throttled, Transient};
use retry_runtime::{Classify, ClassifyExt, Marked, classify};
use std::io;
use std::sync::Arc;
use std::time::Duration;
use testkit::time::secs;

#[derive(Debug, Classify, thiserror::Error)]
#[classify(permanent)]
#[error("database")]
struct DbError;

#[derive(Debug, Classify, thiserror::Error)]
#[classify(transient)]
enum ApiError {
    #[error("down")]
    Down,
    #[error("bad")]
    #[classify(permanent)]
    BadRequest(String),
    #[error("busy")]
    #[classify(throttled)]
    Busy,
    #[error("{user} must wait")]
    Limited {
        user: u8,
        #[classify(retry_after)]
        wait: Duration,
    },
    #[error("maybe")]
    Hinted(#[classify(retry_after)] Option<Duration>),
    #[error(transparent)]
    #[classify(with = classify::io)]
    Io(#[from] io::Error),
    #[error("{1}")]
    Status(String, #[classify(with = |status| classify::http(*status, None))] u16),
    #[error("{0}")]
    #[classify(with = classify::sqlstate)]
    Sql(String),
    #[error(transparent)]
    #[classify(transparent)]
    Db(#[from] DbError),
}

#[test]
fn each_rule_beside_thiserror() {
    for (error, class) in [
        (ApiError::Down, Transient),
        (ApiError::BadRequest(String::new()), Permanent),
        (ApiError::Busy, Throttled),
        (ApiError::Limited { user: 1, wait: secs(3) }, RetryAfter(secs(3))),
        (ApiError::Hinted(Some(secs(4))), RetryAfter(secs(4))),
        (ApiError::Hinted(None), Throttled),
        (io::Error::from(io::ErrorKind::NotFound).into(), Permanent),
        (ApiError::Status(String::new(), 429), Throttled),
        (ApiError::Sql("23505".into()), Permanent),
        (DbError.into(), Permanent),
    ] {
        assert_eq!(error.classify(), class, "{error}");
    }
}

#[test]
fn a_variant_can_pass_on_the_mark_inside_it() {
    #[derive(Classify)]
    enum AppError {
        Anyhow(#[classify(with = classify::marked)] anyhow::Error),
        Boxed(#[classify(with = classify::marked)] Box<dyn std::error::Error>),
        Direct(#[classify(transparent)] Marked),
    }
    let marked = || Err::<(), _>("busy").throttled().unwrap_err();
    assert_eq!(
        AppError::Anyhow(anyhow::Error::from(marked()).context("outer")).classify(),
        Throttled
    );
    assert_eq!(AppError::Boxed(marked().into()).classify(), Throttled);
    assert_eq!(AppError::Direct(marked()).classify(), Throttled);
    assert_eq!(AppError::Anyhow(anyhow::anyhow!("unmarked")).classify(), Transient);
}

#[test]
fn generics_pointers_and_recursion() {
    #[derive(Classify)]
    enum Layered<'a, E, Unbounded>
    where
        Unbounded: Copy,
    {
        #[classify(transparent)]
        Inner(Arc<E>),
        #[classify(transparent)]
        Borrowed(&'a Wrapper<[E; 1]>),
        #[classify(transparent)]
        Nested(Box<Layered<'a, E, Unbounded>>),
        #[classify(throttled)]
        Other { _value: Unbounded },
    }
    #[derive(Classify)]
    #[classify(transient)]
    struct Wrapper<T>(std::marker::PhantomData<T>);
    #[derive(Classify)]
    #[classify(transparent)]
    struct Newtype<E>(E);
    #[derive(Classify)]
    enum Never {}

    let nested = Layered::<_, u8>::Nested(Box::new(Layered::Inner(Arc::new(DbError))));
    assert_eq!(Newtype(nested).classify(), Permanent);
    let other: Layered<'_, Never, u8> = Layered::Other { _value: 1 };
    assert_eq!(other.classify(), Throttled);
    assert_eq!(
        Layered::<Never, u8>::Borrowed(&Wrapper(std::marker::PhantomData)).classify(),
        Transient
    );
}

#[test]
fn a_parameter_inside_brackets_is_bounded() {
    struct Wrapper<T>(T);
    impl<E: Classify> Classify for Wrapper<[E; 1]> {
        fn classify(&self) -> retry_runtime::ErrorClass {
            self.0[0].classify()
        }
    }
    #[derive(Classify)]
    #[classify(transparent)]
    struct Batch<E>(Wrapper<[E; 1]>);
    assert_eq!(Batch(Wrapper([DbError])).classify(), Permanent);
}

#[test]
fn a_pointer_from_a_macro_is_looked_through() {
    macro_rules! wrapper {
        ($inner:ty) => {
            #[derive(Classify)]
            #[classify(transparent)]
            struct Wrapper($inner);
        };
    }
    wrapper!(Box<DbError>);
    assert_eq!(Wrapper(Box::new(DbError)).classify(), Permanent);
}

#[test]
fn one_function_classifies_a_whole_type_also_inside_anyhow() {
    #[derive(Debug, Classify, thiserror::Error)]
    #[classify(by = Self::class)]
    #[error("{status}")]
    struct Refused {
        status: u16,
        retry_after: Option<String>,
    }
    impl Refused {
        fn class(&self) -> retry_runtime::ErrorClass {
            classify::http(self.status, self.retry_after.as_deref())
        }
    }
    #[derive(Classify)]
    #[classify(by = |error| if matches!(error, Self::Pair(0, _)) { Permanent } else { Transient })]
    enum Mixed {
        Unit,
        Pair(u8, #[expect(dead_code)] u8),
        #[classify(throttled)]
        Busy,
    }

    let error = anyhow::Error::from(Refused { status: 503, retry_after: Some("5".into()) });
    assert_eq!(classify::marked(&error), RetryAfter(secs(5)));
    let classes = [Mixed::Unit, Mixed::Pair(0, 1), Mixed::Busy].map(|error| error.classify());
    assert_eq!(classes, [Transient, Permanent, Throttled]);
}
