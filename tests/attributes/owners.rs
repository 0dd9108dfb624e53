//! A method's events and metrics name its type.

use async_trait::async_trait;
use retry_runtime::{RetryPolicy, fixed_delay_retry, retrying};
use std::time::Duration;
use testkit::events::Events;

type Outcome = Result<(), u8>;

struct Users;
struct Orders<T>(T);

impl Users {
    #[fixed_delay_retry(0, "0")]
    async fn get(&self) -> Outcome {
        Err(1)
    }

    #[fixed_delay_retry(0, "0")]
    fn connect() -> Outcome {
        Err(1)
    }

    fn with_expression() -> Outcome {
        retrying!(RetryPolicy::fixed_delay(0, Duration::ZERO), { Err(1) })
    }
}

#[fixed_delay_retry(0, "0")]
impl<T> Orders<T> {
    async fn get(&self) -> Outcome {
        Err(1)
    }
}

impl Orders<fn() -> u8> {
    #[fixed_delay_retry(0, "0")]
    fn lazy() -> Outcome {
        Err(1)
    }
}

#[async_trait]
trait Store: Sync {
    #[fixed_delay_retry(0, "0")]
    async fn provided(&self) -> Outcome {
        Err(1)
    }

    fn open() -> Outcome;
}

impl Store for Users {
    #[fixed_delay_retry(0, "0")]
    fn open() -> Outcome {
        Err(1)
    }
}

mod elsewhere {
    impl super::Users {
        #[retry_runtime::fixed_delay_retry(0, "0")]
        pub fn apart() -> super::Outcome {
            Err(1)
        }
    }
}

#[tokio::test]
async fn each_kind_of_method_names_its_type() {
    #[fixed_delay_retry(0, "0")]
    fn free() -> Outcome {
        Err(1)
    }
    let events = Events::collect(true);
    let outcomes = [
        Users.get().await,
        Orders(String::new()).get().await,
        Users.provided().await,
        Users::connect(),
        Users::open(),
        Users::apart(),
        Users::with_expression(),
        Orders::lazy(),
        free(),
    ];
    assert_eq!(outcomes, [Err(1); 9]);
    let named = |event: &serde_json::Value| {
        let field = |name: &str| event[name].as_str().unwrap_or("-");
        format!("{} {}", field("type"), field("function"))
    };
    assert_eq!(
        events.json().iter().map(named).collect::<Vec<_>>(),
        [
            "Users get",
            "Orders<String> get",
            "Users provided",
            "Users connect",
            "Users open",
            "Users apart",
            "Users with_expression",
            "Orders<fn() -> u8> lazy",
            "- free"
        ]
    );
}

#[cfg(feature = "metrics")]
#[tokio::test]
async fn two_methods_of_one_name_have_their_own_metrics() {
    let metrics = testkit::metrics::Metrics::collect();
    assert_eq!([Users.get().await, Orders(1_u8).get().await], [Err(1); 2]);
    let start = "retry_give_ups_total function=get module=attributes::owners";
    assert_eq!(
        metrics.lines(),
        ["Orders<u8>", "Users"]
            .map(|owner| format!("{start} type={owner} reason=retries_exhausted: 1"))
    );
}
