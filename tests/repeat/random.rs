//! Seeded random trees of calls. A tree is flagged exactly if a retry could repeat its one careless step.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use retry_runtime::testing::every_fault;
use retry_runtime::{
    CircuitBreaker, Limiter, RetryBudget, RetryContext, RetryPolicy, RetryProfile, Scope, retrying,
};
use std::collections::BTreeSet;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use testkit::time::secs;

const POLICY: RetryPolicy = RetryPolicy::fixed_delay(3, secs(1));

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Unretried,
    Plain,
    Hooked,
    Timed,
    Hedged,
    Profiled,
    /// It calls `no_more_retries` as it begins.
    Committed,
}

#[derive(Clone, Copy, Debug)]
enum Order {
    InTurn,
    Joined,
    Spawned,
}

#[derive(Debug)]
struct Node {
    id: u32,
    form: Form,
    order: Order,
    waits: bool,
    children: Vec<Arc<Node>>,
}

impl Node {
    fn random(random: &mut fastrand::Rng, depth: u32, ids: &mut u32) -> Arc<Self> {
        use Form::{Committed, Hedged, Hooked, Plain, Profiled, Timed, Unretried};
        *ids += 1;
        let (id, count) = (*ids, if depth == 0 { 0 } else { random.usize(..3) });
        Arc::new(Self {
            id,
            form: random
                .choice([Unretried, Plain, Hooked, Timed, Hedged, Profiled, Profiled, Committed])
                .unwrap(),
            order: random.choice([Order::InTurn, Order::Joined, Order::Spawned]).unwrap(),
            waits: random.bool(),
            children: (0..count).map(|_| Self::random(random, depth - 1, ids)).collect(),
        })
    }

    fn commits(&self) -> bool {
        self.form == Form::Committed || self.children.iter().any(|child| child.commits())
    }

    /// The nodes from this one down to the one with `id`.
    fn path(&self, id: u32) -> Option<Vec<&Self>> {
        let below = || self.children.iter().find_map(|child| child.path(id));
        let below = if self.id == id { Vec::new() } else { below()? };
        Some([self].into_iter().chain(below).collect())
    }
}

struct World {
    profile: RetryProfile,
    /// Each step is noted once, but for the careless one.
    done: Mutex<BTreeSet<u32>>,
    careless: (u32, Mutex<u32>),
}

fn call(node: Arc<Node>, world: Arc<World>) -> BoxFuture<'static, io::Result<()>> {
    Box::pin(async move {
        let body = |context| body(&node, &world, context);
        match node.form {
            Form::Unretried => body(None).await,
            Form::Plain => retrying!(POLICY, async { body(None).await }).await,
            Form::Hooked => {
                retrying!(POLICY, retry_if = |_| false, async { body(None).await }).await
            }
            Form::Timed => retrying!(POLICY, timeout = "1h", async { body(None).await }).await,
            Form::Hedged => retrying!(POLICY, hedge = "1h", async { body(None).await }).await,
            Form::Profiled => retrying!(profile = world.profile, async { body(None).await }).await,
            Form::Committed => {
                retrying!(POLICY, context = ctx, async { body(Some(ctx.clone())).await }).await
            }
        }
    })
}

async fn body(node: &Node, world: &Arc<World>, context: Option<RetryContext>) -> io::Result<()> {
    context.inspect(RetryContext::no_more_retries);
    world.done.lock().unwrap().insert(node.id);
    *world.careless.1.lock().unwrap() += u32::from(node.id == world.careless.0);
    if node.waits {
        tokio::time::sleep(secs(1)).await;
    }
    let calls = node.children.iter().map(|child| call(Arc::clone(child), Arc::clone(world)));
    match node.order {
        Order::InTurn => {
            for call in calls {
                call.await?;
            }
            Ok(())
        }
        Order::Joined => join_all(calls).await.into_iter().collect(),
        Order::Spawned => {
            let tasks = calls.map(|call| tokio::spawn(Scope::current().attach(call)));
            join_all(tasks).await.into_iter().try_for_each(Result::unwrap)
        }
    }
}

/// Whether the tree passes. No node has the id 0.
async fn passes(tree: &Arc<Node>, size: u32, careless: u32) -> bool {
    let test = every_fault(async || {
        let profile = RetryProfile::new("tree", POLICY)
            .with_timeout(secs(3600))
            .with_budget(RetryBudget::new(1, 0.0))
            .with_breaker(CircuitBreaker::new().with_minimum_attempts(1))
            .with_limiter(Limiter::new().with_max_concurrency(2));
        let world =
            Arc::new(World { profile, done: Mutex::default(), careless: (careless, 0.into()) });
        // This one is safe, so that no tree is without a retried call.
        retrying!(POLICY, { io::Result::Ok(()) }).unwrap();
        call(Arc::clone(tree), Arc::clone(&world)).await.unwrap();
        assert!(world.done.lock().unwrap().iter().copied().eq(1..=size));
        assert!(*world.careless.1.lock().unwrap() <= 1);
        assert_eq!(world.profile.budget().unwrap().available(), 1);
    });
    AssertUnwindSafe(test).catch_unwind().await.is_ok()
}

#[tokio::test(start_paused = true)]
async fn a_tree_is_flagged_only_for_a_step_that_can_be_repeated() {
    let (mut flagged, mut spared) = (0, 0);
    for seed in 0..300 {
        let (random, mut size) = (&mut fastrand::Rng::with_seed(seed), 0);
        let tree = Node::random(random, 3, &mut size);
        assert!(passes(&tree, size, 0).await, "seed {seed}: {tree:#?}");

        let careless = random.u32(1..=size);
        let path = tree.path(careless).unwrap();
        let retried =
            || path.iter().filter(|node| !matches!(node.form, Form::Unretried | Form::Committed));
        // With a commit somewhere inside, only a cut ahead of it can repeat the step.
        if retried().any(|node| !node.commits()) {
            assert!(!passes(&tree, size, careless).await, "seed {seed}: {tree:#?}");
            flagged += 1;
        } else if retried().all(|node| matches!(node.form, Form::Plain | Form::Hooked)) {
            assert!(passes(&tree, size, careless).await, "seed {seed}: {tree:#?}");
            spared += 1;
        }
    }
    assert!(flagged > 100 && spared > 30, "{flagged} {spared}");
}
