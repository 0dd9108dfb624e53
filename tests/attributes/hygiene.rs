use crate::flaky::Flaky;
use retry_runtime::fixed_delay_retry;

#[tokio::test]
async fn made_by_macro_rules() {
    macro_rules! handlers {
        ($count:expr, $delay:literal, $name:ident($argument:ident: $kind:ty, $sink:ident: $sink_kind:ty) -> $result:ty $body:block) => {
            #[fixed_delay_retry($count, $delay)]
            async fn $name($argument: $kind, $sink: $sink_kind) -> $result $body
        };
    }
    handlers!(-1, "0", call(name: String, sink: &mut Vec<String>) -> Result<usize, ()> {
        let moved = sink;
        moved.push(name);
        if moved.len() < 3 { Err(()) } else { Ok(moved.len()) }
    });
    assert_eq!(call("x".into(), &mut Vec::new()).await, Ok(3));
}

#[tokio::test]
async fn locals_named_like_the_expansions() {
    #[fixed_delay_retry(2, "0", on_retry = |_| assert_eq!(__delay + __outcome.len(), 3))]
    async fn call(
        __counts: &Flaky,
        __outcome: String,
        __delay: usize,
        __slot1: String,
    ) -> Result<String, u32> {
        let __spare1 = __outcome + &__slot1;
        __counts.run().map(|_| __spare1)
    }
    assert_eq!(call(&Flaky::new(2), "a".into(), 2, "b".into()).await.unwrap(), "ab");
}

#[no_implicit_prelude]
#[expect(dead_code, reason = "these names are here to be in the way")]
mod shadowed {
    struct Result;
    struct Ok;
    struct Err;
    struct Some;
    struct None;
    mod tokio {}
    mod core {}
    mod retry_runtime {}

    #[::retry_runtime::fixed_delay_retry(
        2, "0", context = _ctx, timeout = "1s", on_timeout = || 0, catch_panics, max_elapsed = "1h", on_retry = |_| (),
        cancel = ::std::future::pending::<()>(), fallback = async |_, _| work.run()
    )]
    pub async fn call(work: crate::flaky::Flaky) -> ::std::result::Result<u32, u32> {
        work.run()
    }

    #[derive(::retry_runtime::Classify)]
    struct Hinted(#[classify(retry_after)] ::std::time::Duration);
}

#[tokio::test]
async fn the_users_own_names_are_left_alone() {
    assert_eq!(shadowed::call(Flaky::new(3)).await, Ok(4));
}

mod renamed {
    pub use retry_runtime as again;
}

#[test]
fn a_re_exported_dependency() {
    use renamed::again::Classify;
    #[derive(Classify, Debug)]
    #[classify(crate = renamed::again, permanent)]
    struct Fatal;
    macro_rules! through_dollar_crate {
        () => {
            #[renamed::again::fixed_delay_retry(2, "0", crate = $crate::hygiene::renamed::again)]
            fn call(work: &Flaky) -> Result<u32, Fatal> {
                work.run().map_err(|_| Fatal)
            }
        };
    }
    through_dollar_crate!();
    let work = Flaky::always();
    assert_eq!((call(&work).is_err(), work.runs()), (true, 1));
}

#[test]
fn one_annotated_function_inside_another() {
    #[fixed_delay_retry(1, "0")]
    fn outer(work: &Flaky) -> Result<u32, u32> {
        #[fixed_delay_retry(2, "0")]
        fn inner(work: &Flaky) -> Result<u32, u32> {
            work.run()
        }
        inner(work)
    }
    assert_eq!(outer(&Flaky::always()), Err(6));
}

#[tokio::test]
async fn an_expectation_on_a_parameter_covers_its_copies() {
    #[fixed_delay_retry(1, "0")]
    async fn call(
        #[expect(unused_variables)] unused: String,
        #[expect(unused_variables)] shadowed: String,
        #[expect(unused_mut, reason = "it is not changed")] mut name: String,
        #[expect(unused_mut)] mut count: usize,
        #[expect(non_snake_case)] Loud: &mut String,
    ) -> Result<usize, ()> {
        let shadowed = name.len();
        Loud.push('!');
        Ok(shadowed + count)
    }
    assert_eq!(call(String::new(), String::new(), "a".into(), 1, &mut String::new()).await, Ok(2));
}

/// An expectation that is not met fails the build.
#[tokio::test]
async fn the_users_own_warnings_stay() {
    #[expect(unused_variables)]
    #[fixed_delay_retry(1, "0")]
    async fn unused(name: String) -> Result<u8, ()> {
        Ok(1)
    }
    #[expect(unused_variables)]
    #[fixed_delay_retry(1, "0")]
    async fn shadowed(name: String) -> Result<u8, ()> {
        let name = 2;
        Ok(name)
    }
    #[expect(unused_mut)]
    #[fixed_delay_retry(1, "0")]
    async fn needlessly_mutable(mut name: String) -> Result<String, ()> {
        Ok(name)
    }
    #[fixed_delay_retry(1, "0")]
    async fn unreachable() -> Result<u8, ()> {
        #![expect(unreachable_code)]
        return Ok(3);
        Ok(4)
    }
    #[rustfmt::skip]
    #[fixed_delay_retry(1, "0")]
    async fn on_one_line() -> Result<u8, ()> { Ok(5) }

    let results = [
        unused(String::new()).await,
        shadowed(String::new()).await,
        unreachable().await,
        on_one_line().await,
    ];
    assert_eq!(results, [Ok(1), Ok(2), Ok(3), Ok(5)]);
    assert_eq!(needlessly_mutable("x".into()).await.unwrap(), "x");
}
