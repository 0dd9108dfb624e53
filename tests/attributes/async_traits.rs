use crate::flaky::{Flaky, Unique};
use async_trait::async_trait;
use retry_runtime::{RetryPolicy, fixed_delay_retry, retry};
use std::rc::Rc;
use testkit::time::{secs, timed};

#[derive(Clone)]
struct Store {
    policy: RetryPolicy,
    writes: u32,
}

fn store() -> Store {
    Store { policy: RetryPolicy::fixed_delay(2, secs(5)), writes: 0 }
}

#[async_trait]
trait Repository: Send {
    async fn save(
        &mut self,
        work: &Flaky,
        name: String,
        pair: (String, u8),
        buffer: &[u8],
    ) -> Result<String, u32>;
    async fn drain(&self, work: &Flaky, unique: Unique, kept: Unique) -> Result<u32, u32>;
    async fn close(self: Box<Self>, work: &Flaky) -> Result<u32, u32>;

    #[fixed_delay_retry(1, "1s")]
    async fn ping(&mut self, work: &Flaky) -> Result<Box<dyn ToString + Send>, u32> {
        work.run()?;
        Ok(Box::new("pong"))
    }
}

#[async_trait]
impl Repository for Store {
    #[retry(self.policy, on_retry = |_| self.writes += 10)]
    async fn save(
        &mut self,
        work: &Flaky,
        mut name: String,
        (tag, count): (String, u8),
        mut buffer: &[u8],
    ) -> Result<String, u32> {
        let this = self;
        this.writes += 1;
        name.push('!');
        buffer = &buffer[1..];
        let text = tag + &name;
        work.run().map(|_| format!("{text} {count} {buffer:?}"))
    }

    #[fixed_delay_retry(2, "0", keep(kept))]
    async fn drain(&self, work: &Flaky, unique: Unique, mut kept: Unique) -> Result<u32, u32> {
        kept.0 += unique.0;
        work.run().map(|_| kept.0)
    }

    #[fixed_delay_retry(2, "0", retry_if = |_| self.writes == 0)]
    async fn close(mut self: Box<Self>, work: &Flaky) -> Result<u32, u32> {
        self.writes += 1;
        let store = *self;
        work.run().map(|_| store.writes)
    }
}

#[tokio::test(start_paused = true)]
async fn methods_follow_the_argument_rules() {
    let (mut store, work) = (store(), Flaky::new(2));
    let saved = timed(store.save(&work, "a".into(), ("t".into(), 1), &[1, 2, 3])).await;
    assert_eq!((saved, store.writes), ((Ok("ta! 1 [2, 3]".into()), secs(10)), 23));
    assert_eq!(store.drain(&Flaky::new(2), Unique(2), Unique(0)).await, Ok(6));
}

#[tokio::test(start_paused = true)]
async fn default_bodies_and_trait_objects() {
    let mut object: Box<dyn Repository> = Box::new(store());
    assert_eq!(object.ping(&Flaky::new(1)).await.unwrap().to_string(), "pong");
    assert_eq!(object.close(&Flaky::new(2)).await, Ok(1));
}

#[tokio::test]
async fn without_send() {
    #[async_trait(?Send)]
    trait Local {
        #[fixed_delay_retry(2, "0")]
        async fn call(&self, work: Rc<Flaky>) -> Result<u32, u32> {
            tokio::task::yield_now().await;
            work.run()
        }
    }
    impl Local for () {}
    assert_eq!(().call(Rc::new(Flaky::new(2))).await, Ok(3));
}
