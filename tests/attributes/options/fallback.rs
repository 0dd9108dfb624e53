use crate::flaky::{Flaky, Unique};
use retry_runtime::{StopReason, fixed_delay_retry};
use std::fmt::Display;

type Outcome = Result<String, u32>;

#[tokio::test]
async fn runs_once_sees_the_arguments_as_passed_and_can_be_spawned() {
    #[fixed_delay_retry(2, "0", fallback = async |error, reason| {
        tokio::task::yield_now().await;
        let unique: Unique = unique;
        Ok(name + &format!(" {unique:?} {error} {reason} {}", work.runs()))
    })]
    async fn call(work: &Flaky, mut name: String, unique: Unique) -> Outcome {
        name.push_str(&unique.0.to_string());
        work.run().map(|_| name)
    }
    let spawned = |failures| {
        tokio::spawn(async move { call(&Flaky::new(failures), "a".into(), Unique(1)).await })
    };
    assert_eq!(spawned(9).await.unwrap().unwrap(), "a Unique(1) 3 retries_exhausted 3");
    assert_eq!(spawned(2).await.unwrap().unwrap(), "a1");
}

#[tokio::test]
async fn in_every_way_that_it_can_be_written() {
    async fn named(error: u32, _: StopReason) -> Outcome {
        std::future::ready(Err(error + 10)).await
    }
    macro_rules! result {
        ($($fallback:tt)*) => {{
            #[fixed_delay_retry(0, "0", fallback = $($fallback)*)]
            async fn call() -> Outcome {
                Err(1)
            }
            call().await
        }};
    }
    assert_eq!(result!(named), Err(11));
    assert_eq!(result!(async |error, reason| Ok(named(error, reason).await?.repeat(2))), Err(11));
    assert_eq!(result!(|error, reason| async move { named(error, reason).await }), Err(11));
    assert_eq!(result!(|error: u32, _| -> Outcome { Err(error + 1) }), Err(2));
    assert_eq!(
        result!(async |error, _| 'early: {
            if error == 1 {
                break 'early Err(5);
            }
            Err(6)
        }),
        Err(5)
    );
}

#[test]
fn a_plain_function_takes_a_plain_closure_or_function() {
    fn named(_: u32, reason: StopReason) -> Outcome {
        (reason == StopReason::Permanent).then(String::new).ok_or(0)
    }
    #[fixed_delay_retry(1, "0", fallback = |error, _| Ok(Box::new(error)))]
    fn coerced(work: &Flaky) -> Result<Box<dyn Display>, u32> {
        Ok(Box::new(work.run()?))
    }
    #[fixed_delay_retry(1, "0", retry_if = |_| false, fallback = named)]
    fn by_name() -> Outcome {
        Err(1)
    }
    assert_eq!(coerced(&Flaky::always()).unwrap().to_string(), "2");
    assert_eq!(by_name(), Ok(String::new()));
}

#[tokio::test]
async fn can_consume_self() {
    #[derive(Clone)]
    struct Job(String);
    impl Job {
        #[fixed_delay_retry(1, "0", fallback = async |_, _| Ok(self.0))]
        async fn run(self) -> Outcome {
            drop(self);
            Err(1)
        }
    }
    assert_eq!(Job("as passed".into()).run().await.unwrap(), "as passed");
}
