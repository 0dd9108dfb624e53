//! Random trees of calls through one profile, with time limits, hints, spawns and reloads.

use crate::service::Fault::{self, Busy, Down, Slow};
use crate::service::{Outcome, POLICY};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all, try_join_all};
use proptest::prelude::*;
use proptest::sample::select;
use retry_runtime::{
    CircuitBreaker, Limiter, Retries, RetryBudget, RetryProfile, Scope, retry, retrying,
};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use testkit::properties::seeded;
use testkit::time::{paused, secs, timed};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const SEATS: usize = 3;

/// The ways to call through the profile.
#[derive(Clone, Copy, Debug)]
enum Via {
    Method,
    Loop,
    /// A declaration of another family, which never retries, is in between.
    Stranger,
    /// The call has a timeout of its own.
    Impatient,
    Hedged,
}

#[derive(Clone, Debug)]
enum Tree {
    /// A method that sends one request. An order has an idempotency key.
    Request {
        is_order: bool,
        seconds: u64,
    },
    Call(Via, Arc<Tree>),
    Each(Vec<Arc<Tree>>),
    Joined(Vec<Arc<Tree>>),
    /// In another task, which is aborted if nobody awaits it any more.
    Spawned(Arc<Tree>),
    Cancelled(u64, Arc<Tree>),
    /// A reload to this timeout, and then the tree.
    Reloaded(u64, Arc<Tree>),
}

/// In a calm tree, nothing is cut unless the server takes 15 seconds for a request.
fn trees(is_calm: bool) -> impl Strategy<Value = Arc<Tree>> {
    let request = (any::<bool>(), 0..15_u64);
    let request =
        request.prop_map(|(is_order, seconds)| Tree::Request { is_order, seconds }.into());
    let ways = [Via::Method, Via::Loop, Via::Stranger, Via::Impatient, Via::Hedged];
    let (ways, shortest) = if is_calm { (ways[..3].to_vec(), 15) } else { (ways.to_vec(), 2) };
    let tree = request.prop_recursive(6, 16, 3, move |inner| {
        let parts = || prop::collection::vec(inner.clone(), 2..4);
        let patience = if is_calm { 9000..9001 } else { 1..40_u64 };
        let tree = prop_oneof![
            5 => (select(ways.clone()), inner.clone()).prop_map(|(via, it)| Tree::Call(via, it)),
            3 => parts().prop_map(Tree::Each),
            2 => parts().prop_map(Tree::Joined),
            2 => inner.clone().prop_map(Tree::Spawned),
            1 => (patience, inner.clone()).prop_map(|(limit, it)| Tree::Cancelled(limit, it)),
            1 => (shortest..30_u64, inner.clone()).prop_map(|(limit, it)| Tree::Reloaded(limit, it)),
        ];
        tree.prop_map(Arc::new)
    });
    tree.prop_map(|tree| Tree::Call(Via::Method, tree).into())
}

/// What the server answers, round and round. `Slow` stands for a reply that never comes.
fn answers() -> impl Strategy<Value = Vec<Outcome>> {
    let faults = vec![Down, Slow, Busy(None), Busy(Some(secs(3))), Busy(Some(secs(40)))];
    prop::collection::vec(prop::result::maybe_ok_weighted(0.7, Just(()), select(faults)), 1..12)
}

fn profile(timeout: u64) -> RetryProfile {
    RetryProfile::new("shop", POLICY)
        .with_timeout(secs(timeout))
        .with_deadline(secs(timeout * 100))
        .with_budget(RetryBudget::new(50, 0.1))
        .with_breaker(CircuitBreaker::new())
        .with_limiter(Limiter::new().with_max_concurrency(SEATS).with_max_rate(20.0))
}

struct Shop {
    profile: Arc<RetryProfile>,
    answers: Mutex<Vec<Outcome>>,
    /// For each request's place in the tree, the key of each time that it was sent.
    sent: Mutex<HashMap<usize, Vec<Option<String>>>>,
}

/// Where the code runs. A spawned call does not stop its caller's timeout, so in a calm tree it is quick.
#[derive(Clone)]
struct Task {
    shop: Arc<Shop>,
    is_calm: bool,
    is_spawned: bool,
    /// A hedge cannot stop a task that its rival has spawned, so under one nothing is.
    is_hedged: bool,
}

#[retry(profile = self.shop.profile)]
impl Task {
    async fn method(&self, tree: &Arc<Tree>) -> Outcome {
        self.run(tree).await
    }

    #[retry(profile = self.shop.profile, context = ctx)]
    async fn request(&self, place: usize, is_order: bool, latency: Duration) -> Outcome {
        let key = is_order.then(|| ctx.idempotency_key().to_owned());
        self.shop.sent.lock().unwrap().entry(place).or_default().push(key);
        let answer = self.shop.answer();
        sleep(if answer == Err(Slow) { secs(99_999) } else { latency }).await;
        answer
    }
}

impl Shop {
    fn answer(&self) -> Outcome {
        let mut answers = self.answers.lock().unwrap();
        answers.rotate_left(1);
        answers[0]
    }
}

impl Task {
    fn new(answers: Vec<Outcome>, is_calm: bool) -> Self {
        let (profile, answers) = (profile(15).into(), answers.into());
        let shop = Shop { profile, answers, sent: Mutex::default() }.into();
        Self { shop, is_calm, is_spawned: false, is_hedged: false }
    }

    fn run<'a>(&'a self, tree: &'a Arc<Tree>) -> BoxFuture<'a, Outcome> {
        match &**tree {
            Tree::Request { is_order, seconds } => {
                let is_quick = self.is_calm && self.is_spawned;
                let latency = if is_quick { secs(*seconds) / 100 } else { secs(*seconds) };
                self.request(Arc::as_ptr(tree).addr(), *is_order, latency).boxed()
            }
            Tree::Call(via, inner) => self.call(*via, inner),
            Tree::Each(parts) => Box::pin(async move {
                for part in parts {
                    self.run(part).await?;
                }
                Ok(())
            }),
            Tree::Joined(parts) => {
                try_join_all(parts.iter().map(|it| self.run(it))).map(|all| all.map(drop)).boxed()
            }
            Tree::Spawned(inner) if self.is_hedged => self.run(inner),
            Tree::Spawned(inner) => Box::pin(async move {
                let (task, inner) = (Self { is_spawned: true, ..self.clone() }, Arc::clone(inner));
                let mut tasks = JoinSet::new();
                tasks.spawn(Scope::current().attach(async move { task.run(&inner).await }));
                tasks.join_next().await.unwrap().unwrap()
            }),
            Tree::Cancelled(limit, inner) => {
                Box::pin(async { timeout(secs(*limit), self.run(inner)).await.or(Err(Down))? })
            }
            Tree::Reloaded(limit, inner) => Box::pin(async {
                self.shop.profile.reload(profile(*limit)).unwrap();
                self.run(inner).await
            }),
        }
    }

    fn call<'a>(&'a self, via: Via, tree: &'a Arc<Tree>) -> BoxFuture<'a, Outcome> {
        let profile = &self.shop.profile;
        match via {
            Via::Method => self.method(tree).boxed(),
            Via::Loop => self.own_loop(tree).boxed(),
            Via::Stranger => {
                retrying!(backoff = [], async move { self.method(tree).await }).boxed()
            }
            Via::Impatient => {
                retrying!(profile = profile, timeout = "7s", async move { self.run(tree).await })
                    .boxed()
            }
            Via::Hedged => Box::pin(retrying!(profile = profile, hedge = "5s", async move {
                Self { is_hedged: true, ..self.clone() }.run(tree).await
            })),
        }
    }

    async fn own_loop(&self, tree: &Arc<Tree>) -> Outcome {
        let mut retries = Retries::from_profile(Arc::clone(&self.shop.profile));
        loop {
            let Err(fault) = retries.attempt::<(), Fault>(self.run(tree)).await else {
                retries.succeeded();
                return Ok(());
            };
            let class = retry_runtime::Classify::classify(&fault);
            retries.failed(class, "failed").map_err(|_| fault)?.await;
        }
    }

    fn sent(&self) -> Vec<Vec<Option<String>>> {
        self.shop.sent.lock().unwrap().drain().map(|(_, keys)| keys).collect()
    }
}

fn requests_in(tree: &Tree) -> usize {
    match tree {
        Tree::Request { .. } => 1,
        Tree::Each(parts) | Tree::Joined(parts) => parts.iter().map(|it| requests_in(it)).sum(),
        Tree::Call(_, it) | Tree::Spawned(it) | Tree::Cancelled(_, it) | Tree::Reloaded(_, it) => {
            requests_in(it)
        }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn no_order_is_sent_under_two_keys(tree in trees(false), answers in answers()) {
        let task = Task::new(answers, false);
        _ = paused(task.run(&tree));
        for keys in task.sent() {
            prop_assert_eq!(keys.iter().collect::<HashSet<_>>().len(), 1);
        }
    }

    #[test]
    fn a_healthy_server_gets_each_request_once(tree in trees(true)) {
        let task = Task::new(vec![Ok(())], true);
        prop_assert_eq!(paused(task.run(&tree)), Ok(()));
        let counts: Vec<usize> = task.sent().iter().map(Vec::len).collect();
        prop_assert_eq!(counts, vec![1; requests_in(&tree)]);
    }

    #[test]
    fn no_seat_leaks(trees in prop::collection::vec(trees(false), 1..5), answers in answers()) {
        let task = Task::new(answers, false);
        let rounds = paused(async {
            join_all(trees.iter().map(|tree| task.run(tree))).await;
            sleep(secs(3600)).await;
            *task.shop.answers.lock().unwrap() = vec![Ok(())];
            task.shop.profile.reload(profile(500)).unwrap();
            task.shop.profile.breaker().unwrap().reset();
            // Each takes so long that the pace hardly counts.
            let rounds = async |calls| {
                let calls = (0..calls).map(|_| task.request(0, false, secs(100)));
                let (ends, elapsed) = timed(try_join_all(calls)).await;
                ends.map(|_| elapsed.as_secs() / 100)
            };
            (rounds(SEATS).await, rounds(SEATS + 1).await)
        });
        prop_assert_eq!(rounds, (Ok(1), Ok(2)));
    }
}
