//! Generated code allows no lint, because that would be an error where the lint is forbidden.

#![forbid(dead_code, unreachable_code, unused_imports, unused_mut, unused_variables)]
#![forbid(clippy::diverging_sub_expression)]

use crate::flaky::Flaky;
use retry_runtime::fixed_delay_retry;
use smol::block_on;

type Outcome = Result<u32, u32>;

struct Unique(u32);

#[test]
fn every_kind_of_argument_compiles_where_lints_are_forbidden() {
    #[fixed_delay_retry(1, "0")]
    async fn owned(work: &Flaky, consumed: String, borrowed: Unique) -> Outcome {
        drop(consumed);
        work.run().map(|run| run + borrowed.0)
    }
    #[fixed_delay_retry(1, "0", on_retry = |_| { hooked.push(1); assert_eq!(copied + read.len(), 1) })]
    async fn changed(
        work: &Flaky,
        mut hooked: Vec<u32>,
        mut read: String,
        mut copied: usize,
    ) -> Outcome {
        copied += 1;
        read.push('!');
        work.run().map(|run| run + hooked.iter().sum::<u32>() + u32::from(copied == read.len()))
    }
    #[fixed_delay_retry(1, "0", hedge = "1h", context = ctx)]
    async fn hedged(work: &Flaky, mut name: String) -> Outcome {
        name.push('!');
        work.run()
    }
    #[fixed_delay_retry(1, "0", on_retry = |_| unreachable!())]
    fn diverging() -> Outcome {
        Ok(2)
    }
    let results = [
        block_on(owned(&Flaky::new(1), String::new(), Unique(0))),
        block_on(changed(&Flaky::new(1), Vec::new(), String::new(), 1)).map(|sum| sum - 1),
        block_on(hedged(&Flaky::new(1), String::new())),
        diverging(),
    ];
    assert_eq!(results, [Ok(2); 4]);
}

struct Client(Flaky);

#[fixed_delay_retry(1, "0", timeout = "1s", on_timeout = || 0, context = ctx)]
impl Client {
    #[fixed_delay_retry(2, "0")]
    async fn own(&self) -> Outcome {
        self.0.run()
    }

    #[no_retry]
    async fn runs(&self) -> u32 {
        std::future::ready(self.0.runs()).await
    }
}

#[fixed_delay_retry(1, "0", context = ctx)]
impl Client {
    async fn call(&self, mut name: String) -> Outcome {
        name.push('!');
        self.0.run()
    }
}

#[test]
fn so_does_a_block() {
    let client = Client(Flaky::new(4));
    assert_eq!((block_on(client.own()), block_on(client.call(String::new()))), (Err(3), Ok(5)));
    assert_eq!(block_on(client.runs()), 5);
}
