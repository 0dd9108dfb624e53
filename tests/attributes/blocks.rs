//! The attributes on an `impl` block.

use crate::flaky::Flaky;
use async_trait::async_trait;
use retry_runtime::fixed_delay_retry as renamed;
use retry_runtime::{
    RetryBudget, RetryPolicy, exponential_backoff_retry, fixed_delay_retry, retry,
};
use std::pin::Pin;
use testkit::events::Events;

type Outcome = Result<u32, u32>;

struct Client<T> {
    work: T,
    budget: RetryBudget,
}

fn client() -> Client<Flaky> {
    Client { work: Flaky::always(), budget: RetryBudget::new(100, 0.0) }
}

#[exponential_backoff_retry(2, "1s", "1m", budget = &self.budget, max_elapsed = "1h", context = ctx)]
impl<T: std::borrow::Borrow<Flaky> + Sync> Client<T> {
    #![allow(clippy::manual_async_fn)]

    const NAME: &'static str = "client";

    fn run(&self) -> Outcome {
        self.work.borrow().run()
    }

    /// Documented.
    #[inline]
    async fn plain(&self) -> Outcome {
        assert_eq!((ctx.function_name(), Self::NAME), ("plain", "client"));
        self.run()
    }

    fn returned(&self) -> impl Future<Output = Outcome> {
        async { self.run() }
    }

    fn boxed(&self) -> Pin<Box<dyn Future<Output = Outcome> + '_>> {
        Box::pin(async { self.run() })
    }

    #[fixed_delay_retry(1, "1s")]
    async fn own(&self) -> Outcome {
        self.run()
    }

    #[renamed(1, "1s")]
    async fn own_renamed(&self) -> Outcome {
        self.run()
    }

    #[cfg_attr(all(), retry(RetryPolicy::lambda().with_max_retry_count(1)))]
    async fn own_if_on(&self) -> Outcome {
        self.run()
    }

    #[cfg_attr(any(), no_retry)]
    async fn not_opted_out(&self) -> Outcome {
        self.run()
    }

    #[fixed_delay_retry(1, "0")]
    fn own_blocking(&self) -> Outcome {
        self.run()
    }

    #[no_retry]
    async fn once(&self) -> Outcome {
        std::future::ready(self.run()).await
    }

    #[cfg_attr(all(), retry_runtime::no_retry)]
    async fn connect() -> u32 {
        std::future::ready(7).await
    }

    #[cfg(any())]
    async fn absent() {}
}

#[tokio::test(start_paused = true)]
async fn async_methods_are_retried_unless_they_say_otherwise() {
    let inherited = [
        client().plain().await,
        client().returned().await,
        client().boxed().await,
        client().not_opted_out().await,
    ];
    assert_eq!(inherited, [Err(3); 4]);
    let own = [
        client().own().await,
        client().own_renamed().await,
        client().own_if_on().await,
        client().own_blocking(),
    ];
    assert_eq!(own, [Err(2); 4]);
    assert_eq!((client().run(), client().once().await), (Err(1), Err(1)));
    assert_eq!(Client::<Flaky>::connect().await, 7);
}

#[tokio::test(start_paused = true)]
async fn an_own_attribute_replaces_the_blocks_options_too() {
    let client = client();
    let _ = (client.plain().await, client.own().await);
    assert_eq!(client.budget.available(), 98);
}

#[tokio::test(start_paused = true)]
async fn above_or_below_async_trait() {
    #[async_trait]
    trait Store {
        async fn get(&self, key: String) -> Outcome;
        async fn own(&self) -> Outcome;
        async fn close(&self) -> u32;
    }
    macro_rules! store {
        ($name:ident, $(#[$attribute:meta])*) => {
            struct $name(Flaky);
            $(#[$attribute])*
            impl Store for $name {
                async fn get(&self, key: String) -> Outcome {
                    drop(key);
                    self.0.run()
                }
                #[renamed(1, "1s")]
                async fn own(&self) -> Outcome {
                    self.0.run()
                }
                #[no_retry]
                async fn close(&self) -> u32 {
                    self.0.runs()
                }
            }
        };
    }
    store!(Above, #[fixed_delay_retry(2, "1s")] #[async_trait]);
    store!(Below, #[async_trait] #[fixed_delay_retry(2, "1s")]);
    for store in [&Above(Flaky::always()) as &dyn Store, &Below(Flaky::always())] {
        let outcomes = (store.get("k".into()).await, store.own().await, store.close().await);
        assert_eq!(outcomes, (Err(3), Err(5), 5));
    }
}

mod imported {
    use retry_runtime::{fixed_delay_retry, no_retry};

    pub struct Reader;

    #[fixed_delay_retry(2, "1s", keep(offset))]
    impl Reader {
        #[tracing::instrument(skip_all)]
        pub async fn resume(&self, mut offset: u32) -> Result<(), u32> {
            offset += 10;
            Err(offset)
        }

        pub async fn restart(mut other: u32) -> Result<(), u32> {
            other += 10;
            Err(other)
        }

        #[no_retry]
        pub async fn close(self) {
            tokio::task::yield_now().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn keep_applies_where_the_argument_is_and_a_span_covers_the_whole_call() {
    let events = Events::collect(true);
    assert_eq!(imported::Reader.resume(0).await, Err(30));
    assert_eq!(events.json()[0]["span"]["name"], "resume");
    assert_eq!(imported::Reader::restart(0).await, Err(10));
    imported::Reader.close().await;
}
