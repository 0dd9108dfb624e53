//! An error may borrow, even where the signature hides its lifetime.

use retry_runtime::{Classify, fixed_delay_retry};
use std::cell::Cell;
use std::error::Error;
use std::fmt::Debug;
use std::pin::Pin;

type BoxError = Box<dyn Error + Send + Sync>;
type Lent<'a> = Box<dyn Error + 'a>;
type LentResult<'a, T> = Result<T, Lent<'a>>;

#[derive(Debug, Classify, thiserror::Error)]
#[classify(permanent)]
#[error("declined")]
struct Declined;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Quoting<'a>(&'a str, #[source] Declined);

/// Counts the runs, of which a permanent error has one.
#[derive(Default)]
struct Client<'a>(&'a str, Cell<u32>);

impl Client<'_> {
    fn fail<T>(&self) -> LentResult<'_, T> {
        self.1.set(self.1.get() + 1);
        Err(Box::new(Quoting(self.0, Declined)))
    }
}

#[allow(unknown_lints, mismatched_lifetime_syntaxes)]
impl Client<'_> {
    #[fixed_delay_retry(1, "0")]
    fn of_result(&self) -> LentResult<()> {
        self.fail()
    }

    #[fixed_delay_retry(1, "0", on_retry = |_| {})]
    fn of_error(&self) -> Result<(), Lent> {
        self.fail()
    }

    #[fixed_delay_retry(1, "0")]
    async fn opaque(&self) -> LentResult<impl Debug> {
        self.fail::<()>()
    }
}

#[tokio::test]
async fn an_alias_may_elide_the_lifetime() {
    let client = Client::default();
    assert!(client.of_result().is_err() && client.of_error().is_err());
    assert!(client.opaque().await.is_err());
    assert_eq!(client.1.get(), 3);
}

#[tokio::test]
async fn an_associated_type_may_hold_the_lifetime() {
    trait Service {
        type Error;
        type Future;
        fn call(&self) -> Result<(), Self::Error>;
        fn qualified(&self) -> Result<(), <Self as Service>::Error>;
        fn start(&self) -> Self::Future;
    }
    impl<'a> Service for Client<'a> {
        type Error = Lent<'a>;
        type Future = Pin<Box<dyn Future<Output = LentResult<'a, ()>> + 'a>>;

        #[fixed_delay_retry(1, "0")]
        fn call(&self) -> Result<(), Self::Error> {
            self.1.set(self.1.get() + 1);
            Err(Box::new(Quoting(self.0, Declined)))
        }

        #[fixed_delay_retry(1, "0")]
        fn qualified(&self) -> Result<(), <Self as Service>::Error> {
            self.1.set(self.1.get() + 1);
            Err(Box::new(Quoting(self.0, Declined)))
        }

        #[fixed_delay_retry(1, "0")]
        fn start(&self) -> Self::Future {
            let text = self.0;
            Box::pin(async move { Err(Box::new(Quoting(text, Declined)) as Lent<'a>) })
        }
    }
    let client = Client::default();
    assert!(client.call().is_err() && client.qualified().is_err());
    assert!(client.start().await.is_err());
    assert_eq!(client.1.get(), 2);
}

#[test]
fn an_alias_may_take_the_error_as_its_first_argument() {
    type Status<E> = Result<(), E>;
    trait Service {
        type Error;
        fn associated(&self) -> Status<Self::Error>;
    }
    impl<'a> Service for Client<'a> {
        type Error = Lent<'a>;

        #[fixed_delay_retry(1, "0")]
        fn associated(&self) -> Status<Self::Error> {
            Err(Box::new(Quoting(self.0, Declined)))
        }
    }
    #[fixed_delay_retry(1, "0")]
    fn boxed<'a>(client: &'a Client<'_>) -> Status<Box<dyn Error + 'a>> {
        client.fail()
    }
    #[fixed_delay_retry(1, "0", on_retry = |_| {})]
    fn aliased<'a>(client: &'a Client<'_>) -> Status<Lent<'a>> {
        client.fail()
    }
    #[fixed_delay_retry(1, "0")]
    fn borrowed<'a>(error: &'a (dyn Error + 'a), _: &str) -> Status<&'a dyn Error> {
        Err(error)
    }
    let client = Client::default();
    assert!(boxed(&client).is_err() && aliased(&client).is_err() && client.associated().is_err());
    assert!(borrowed(&Quoting("", Declined), "").is_err());
    assert_eq!(client.1.get(), 2);
}

#[test]
fn a_value_with_a_named_lifetime_does_not_hide_the_class_of_an_owned_error() {
    type Owned<T> = Result<T, BoxError>;
    type Visit<'a> = Box<dyn for<'b> Fn(&'b str) -> &'b str + 'a>;
    #[fixed_delay_retry(1, "0")]
    #[allow(clippy::type_complexity, reason = "the macro must see the type written out")]
    fn written<'a>(
        runs: &'a mut u32,
        _: &str,
    ) -> Owned<Box<dyn for<'b> Fn(&'b str) -> &'b str + 'a>> {
        *runs += 1;
        Err(Declined.into())
    }
    #[fixed_delay_retry(1, "0")]
    fn aliased<'a>(runs: &'a mut u32, _: &str) -> Owned<Visit<'a>> {
        *runs += 1;
        Err(Declined.into())
    }
    let mut runs = 0;
    assert!(written(&mut runs, "").is_err());
    assert!(aliased(&mut runs, "").is_err());
    assert_eq!(runs, 2);
}

#[test]
fn a_value_may_need_the_bounds_that_go_with_its_lifetime() {
    trait Reader<'a> {
        type Line;
    }
    struct Lines<'a, R: Reader<'a>>(Option<R::Line>);
    impl<'a> Reader<'a> for &'a str {
        type Line = &'a str;
    }
    #[fixed_delay_retry(1, "0")]
    fn open<'a, R: Reader<'a>>(_: &R) -> Result<Lines<'a, R>, BoxError> {
        Ok(Lines(None))
    }
    #[fixed_delay_retry(1, "0")]
    fn aliased<'a, R: Reader<'a>>(_: &R) -> std::io::Result<Lines<'a, R>> {
        Ok(Lines(None))
    }
    type Owned<T> = Result<T, BoxError>;
    #[fixed_delay_retry(1, "0")]
    fn boxed<'a, R: Reader<'a>>(_: &R) -> Owned<Lines<'a, R>> {
        Ok(Lines(None))
    }
    assert_eq!([open(&"").unwrap().0, aliased(&"").unwrap().0, boxed(&"").unwrap().0], [None; 3]);
}

#[test]
fn a_borrowed_value_does_not_hide_the_class_of_an_owned_error() {
    type Owned<T> = Result<T, BoxError>;
    #[fixed_delay_retry(1, "0")]
    fn call(runs: &mut u32) -> Owned<&u32> {
        *runs += 1;
        Err(Declined.into())
    }
    let mut runs = 0;
    assert!(call(&mut runs).is_err());
    assert_eq!(runs, 1);
}

#[test]
fn an_alias_may_ask_a_borrowed_type_for_its_value() {
    trait Command {
        type Reply;
    }
    impl<'a> Command for Client<'a> {
        type Reply = &'a str;
    }
    type Reply<C> = Result<<C as Command>::Reply, BoxError>;
    #[fixed_delay_retry(1, "0")]
    fn echo(text: &str) -> Reply<Client<'_>> {
        Ok(text)
    }
    assert_eq!(echo("hello").unwrap(), "hello");
}

/// The row of the manual's table.
#[test]
fn a_box_behind_an_associated_type_shows_its_class_when_written_out() {
    trait Service {
        type Error;
        fn hidden(&mut self) -> Result<(), Self::Error>;
        fn written(&mut self) -> Result<(), Self::Error>;
    }
    impl Service for u32 {
        type Error = BoxError;

        #[fixed_delay_retry(1, "0")]
        fn hidden(&mut self) -> Result<(), Self::Error> {
            *self += 1;
            Err(Declined.into())
        }

        #[fixed_delay_retry(1, "0")]
        fn written(&mut self) -> Result<(), BoxError> {
            *self += 1;
            Err(Declined.into())
        }
    }
    let (mut hidden, mut written) = (0, 0);
    assert!(hidden.hidden().is_err() && written.written().is_err());
    assert_eq!((hidden, written), (2, 1));
}
