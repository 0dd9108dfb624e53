//! Which errors `Fault::error` can make. A function whose error it cannot make must still compile.

use retry_runtime::testing::{self, Fault};
use retry_runtime::{Classify, RetryPolicy, retry, retrying};
use std::error::Error;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;
use std::{fmt, io};
use testkit::findings::finding;

const POLICY: RetryPolicy = RetryPolicy::fixed_delay(0, std::time::Duration::ZERO);

#[derive(Debug, thiserror::Error, Classify)]
#[error("down")]
#[classify(transient)]
struct Derived;

#[derive(Debug, thiserror::Error, Classify)]
#[error("{0}")]
#[classify(transient)]
struct Borrowing<'a>(&'a str);

#[derive(Debug, thiserror::Error)]
#[error("down")]
struct Wrapper<T>(T);

/// It is no `Error`, and not `UnwindSafe`.
#[derive(Debug)]
struct Bare(#[expect(dead_code)] io::Error);

type NotSend = Rc<str>;

fn is_made<E: 'static, T, F>(name: &str, error: fn() -> E, call: impl FnOnce() -> Result<T, F>) {
    let _faults = testing::inject(name, move |_| Some(Fault::error(error())));
    assert!(call().is_err(), "{}", std::any::type_name::<E>());
}

#[test]
fn a_type_that_is_written_out() {
    macro_rules! each {
        ($($error:ty = $value:expr;)*) => {$({
            #[retry(POLICY)]
            fn call(text: &str) -> Result<&str, $error> {
                Ok(text)
            }
            is_made::<$error, _, _>("call", || $value, || call("text"));
        })*};
    }
    each! {
        u32 = 7;
        String = "down".into();
        &'static str = "down";
        (u16, String) = (503, "down".into());
        Derived = Derived;
        Bare = Bare(io::Error::other("down"));
        fmt::Error = fmt::Error;
        Wrapper<u8> = Wrapper(7);
        anyhow::Error = anyhow::anyhow!("down");
        eyre::Report = eyre::eyre!("down");
        Box<dyn Error> = "down".into();
        Box<dyn Error + Send + Sync> = "down".into();
        Arc<io::Error> = io::Error::other("down").into();
        Box<Derived> = Derived.into();
        NotSend = "down".into();
    }
}

#[test]
fn a_type_behind_an_alias_of_the_result() {
    type Result<T> = std::result::Result<T, Bare>;

    #[retry(POLICY)]
    fn call<T>() -> Result<Vec<T>> {
        Ok(Vec::new())
    }
    is_made("call", || Bare(io::Error::other("down")), call::<&str>);
}

#[test]
fn a_type_that_is_not_written_out() {
    trait Store {
        type Error;
        fn get() -> Result<(), Self::Error>;
    }
    macro_rules! each {
        ($($error:ty = $value:expr;)*) => {$({
            struct Client;
            impl Store for Client {
                type Error = $error;
                #[retry(POLICY)]
                fn get() -> Result<(), Self::Error> {
                    Ok(())
                }
            }
            #[retry(POLICY)]
            fn bounded<E: 'static>() -> Result<(), E> {
                Ok(())
            }
            is_made::<$error, _, _>("get", || $value, Client::get);
            is_made::<$error, _, _>("bounded", || $value, bounded::<$error>);
            is_made::<$error, _, _>("it", || $value, || retrying!(POLICY, name = "it", { Ok::<(), $error>(()) }));
        })*};
    }
    each! {
        u32 = 7;
        io::Error = io::Error::other("down");
        Derived = Derived;
        anyhow::Error = anyhow::anyhow!("down");
        retry_runtime::HttpError = retry_runtime::CircuitOpen.into();
    }
}

struct Client<T>(PhantomData<T>);

type Parsed<'a> = Result<(), &'a str>;

impl<E: Send + Sync + Unpin> Client<E> {
    #[retry(POLICY)]
    fn of_the_impl() -> Result<(), E> {
        Ok(())
    }
}

impl<Backend: Send + Sync> Client<Backend> {
    #[retry(POLICY)]
    fn in_a_box() -> Result<(), Box<Backend>> {
        Ok(())
    }
}

type SendResult<T> = Result<(), T>;

impl Borrowing<'_> {
    #[retry(POLICY, name = "it")]
    fn submit(&self) -> SendResult<Self> {
        Err(Self(self.0))
    }
}

/// The macro cannot see which argument of an alias is in its error.
#[tokio::test]
async fn an_alias_may_keep_its_error_in_any_argument() {
    type IResult<I, O> = Result<(I, O), (I, u8)>;
    type Flipped<E, T> = Result<T, E>;

    #[retry(POLICY, name = "it")]
    fn parse<T: 'static>(text: &str) -> IResult<&str, T> {
        Err((text, 1))
    }
    #[retry(POLICY, name = "it")]
    fn flipped<T: Default + 'static, E>() -> Flipped<E, T> {
        Ok(T::default())
    }
    #[retry(POLICY, name = "it")]
    fn send<Item: Unpin>() -> SendResult<Item> {
        Ok(())
    }
    let (text, _faults) =
        (String::from("down"), testing::inject("it", |_| Some(Fault::error("down"))));
    let calls: [&dyn Fn(); 4] = [
        &|| _ = parse::<u8>(&text),
        &|| _ = flipped::<u8, &str>(),
        &|| _ = send::<&str>(),
        &|| _ = Borrowing(&text).submit(),
    ];
    for call in calls {
        assert!(finding(async { call() }).await.contains("might borrow"));
    }
}

#[tokio::test]
async fn a_type_that_may_borrow_is_refused_with_the_remedy() {
    #[retry(POLICY, name = "it")]
    fn behind_an_alias(text: &str) -> Parsed<'_> {
        Err(text)
    }
    #[retry(POLICY, name = "it")]
    fn unbounded<E>() -> Result<(), E> {
        Ok(())
    }
    #[retry(POLICY, name = "it")]
    fn not_send() -> Result<(), Rc<str>> {
        Ok(())
    }
    let (text, io) = (String::from("down"), io::Error::other("down"));
    let _faults = ["it", "of_the_impl", "in_a_box"]
        .map(|name| testing::inject(name, |_| Some(Fault::error("down"))));
    let calls: [&dyn Fn(); 9] = [
        &|| _ = behind_an_alias(&text),
        &|| _ = unbounded::<&str>(),
        &|| _ = not_send(),
        &|| _ = Client::<&str>::of_the_impl(),
        &|| _ = Client::<&str>::in_a_box(),
        &|| _ = retrying!(POLICY, name = "it", { Err::<(), _>(text.as_str()) }),
        &|| _ = retrying!(POLICY, name = "it", { Err::<(), _>(&io) }),
        &|| _ = retrying!(POLICY, name = "it", { Err::<(), _>(Borrowing(&text)) }),
        &|| _ = retrying!(POLICY, name = "it", { Err::<(), _>(Box::new(Borrowing(&text))) }),
    ];
    for call in calls {
        let message = finding(async { call() }).await;
        assert!(message.contains("might borrow. Declare the result as"), "{message}");
    }
}
