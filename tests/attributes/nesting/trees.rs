//! Random trees of calls, with options, shared breakers and budgets, joins, cancellation and panics.

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, try_join_all};
use proptest::prelude::*;
use retry_runtime::{CircuitBreaker, CircuitState, RetryBudget, fixed_delay_retry};
use std::cell::{Cell, RefCell};
use std::io;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::time::Duration;
use testkit::properties::seeded;
use testkit::time::{paused, secs};
use tokio::time::{Instant, sleep, timeout};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Block,
    TimedBlock,
    GuardedBlock,
    Recursive,
    Deadline,
    Budgeted,
    Hedged,
    Catching,
}

const KINDS: [Kind; 8] = [
    Kind::Block,
    Kind::TimedBlock,
    Kind::GuardedBlock,
    Kind::Recursive,
    Kind::Deadline,
    Kind::Budgeted,
    Kind::Hedged,
    Kind::Catching,
];

/// Every declaration below allows this many.
const RETRIES: u32 = 2;

impl Kind {
    /// The most attempts of the innermost of `depth` calls of this kind, if each of them fails.
    fn most_runs(self, depth: u32) -> u32 {
        match self {
            // An outer call has retries left only if something has stopped an inner one early.
            Self::Block | Self::TimedBlock | Self::GuardedBlock | Self::Recursive => {
                depth * RETRIES + 1
            }
            _ => (RETRIES + 1).pow(depth),
        }
    }
}

#[derive(Clone, Debug)]
enum Tree {
    Request { seconds: u64, panics: bool },
    Call(Kind, Box<Tree>),
    Each(Vec<Tree>),
    Joined(Vec<Tree>),
    Cancelled(u64, Box<Tree>),
}

fn trees() -> impl Strategy<Value = Tree> {
    let request = (0..3_u64, prop::bool::weighted(0.1));
    let request = request.prop_map(|(seconds, panics)| Tree::Request { seconds, panics });
    request.prop_recursive(6, 12, 2, |inner| {
        prop_oneof![
            6 => (prop::sample::select(&KINDS[..]), inner.clone()).prop_map(|(kind, tree)| Tree::Call(kind, tree.into())),
            1 => prop::collection::vec(inner.clone(), 2).prop_map(Tree::Each),
            1 => prop::collection::vec(inner.clone(), 2).prop_map(Tree::Joined),
            1 => (3..30_u64, inner).prop_map(|(seconds, tree)| Tree::Cancelled(seconds, tree.into())),
        ]
    })
}

struct Server {
    is_up: Cell<bool>,
    breaker: CircuitBreaker,
    budget: RetryBudget,
    start: Instant,
    /// The address of each request's place in the tree, and its time.
    requests: RefCell<Vec<(*const Tree, Duration)>>,
}

struct Plain;
struct Timed;

#[fixed_delay_retry(2, "1s")]
impl Plain {
    async fn call(server: &Server, tree: &Tree) -> io::Result<()> {
        server.run(tree).await
    }
}

#[fixed_delay_retry(2, "1s", timeout = "20s", catch_panics)]
impl Timed {
    async fn call(server: &Server, tree: &Tree) -> io::Result<()> {
        server.run(tree).await
    }
}

#[fixed_delay_retry(2, "1s", breaker = &self.breaker, budget = &self.budget)]
impl Server {
    async fn guarded(&self, tree: &Tree) -> io::Result<()> {
        self.run(tree).await
    }
}

#[fixed_delay_retry(2, "1s")]
async fn recursive(server: &Server, tree: &Tree) -> io::Result<()> {
    match tree {
        Tree::Call(Kind::Recursive, inner) => Box::pin(recursive(server, inner)).await,
        _ => server.run(tree).await,
    }
}

#[fixed_delay_retry(2, "1s", deadline = "30s", breaker = &server.breaker)]
async fn deadline(server: &Server, tree: &Tree) -> io::Result<()> {
    server.run(tree).await
}

#[fixed_delay_retry(2, "1s", budget = &server.budget)]
async fn budgeted(server: &Server, tree: &Tree) -> io::Result<()> {
    server.run(tree).await
}

#[fixed_delay_retry(2, "1s", hedge = "1500ms", breaker = &server.breaker)]
async fn hedged(server: &Server, tree: &Tree) -> io::Result<()> {
    server.run(tree).await
}

#[fixed_delay_retry(2, "1s", catch_panics)]
async fn catching(server: &Server, tree: &Tree) -> io::Result<()> {
    server.run(tree).await
}

impl Server {
    fn down() -> Self {
        let breaker = CircuitBreaker::new().with_minimum_attempts(5);
        let (budget, start) = (RetryBudget::new(30, 0.1), Instant::now());
        Self { is_up: false.into(), breaker, budget, start, requests: RefCell::default() }
    }

    fn run<'a>(&'a self, tree: &'a Tree) -> LocalBoxFuture<'a, io::Result<()>> {
        match tree {
            Tree::Request { seconds, panics } => Box::pin(async move {
                self.requests.borrow_mut().push((tree, self.start.elapsed()));
                match (self.is_up.get(), sleep(secs(*seconds))) {
                    (true, _) => Ok(()),
                    (false, slow) => {
                        slow.await;
                        if *panics {
                            resume_unwind(Box::new(()))
                        } else {
                            Err(io::Error::other("down"))
                        }
                    }
                }
            }),
            Tree::Call(Kind::Block, inner) => Box::pin(Plain::call(self, inner)),
            Tree::Call(Kind::TimedBlock, inner) => Box::pin(Timed::call(self, inner)),
            Tree::Call(Kind::GuardedBlock, inner) => Box::pin(self.guarded(inner)),
            Tree::Call(Kind::Recursive, inner) => Box::pin(recursive(self, inner)),
            Tree::Call(Kind::Deadline, inner) => Box::pin(deadline(self, inner)),
            Tree::Call(Kind::Budgeted, inner) => Box::pin(budgeted(self, inner)),
            Tree::Call(Kind::Hedged, inner) => Box::pin(hedged(self, inner)),
            Tree::Call(Kind::Catching, inner) => Box::pin(catching(self, inner)),
            Tree::Each(parts) => Box::pin(async move {
                for part in parts {
                    self.run(part).await?;
                }
                Ok(())
            }),
            Tree::Joined(parts) => Box::pin(
                try_join_all(parts.iter().map(|part| self.run(part))).map(|all| all.map(drop)),
            ),
            Tree::Cancelled(seconds, inner) => {
                Box::pin(async { timeout(secs(*seconds), self.run(inner)).await? })
            }
        }
    }

    async fn succeeds(&self, tree: &Tree) -> bool {
        matches!(AssertUnwindSafe(self.run(tree)).catch_unwind().await, Ok(Ok(())))
    }

    fn runs_of(&self, request: &Tree) -> u32 {
        let requests = self.requests.borrow();
        requests
            .iter()
            .filter(|(place, _)| std::ptr::eq(*place, request))
            .count()
            .try_into()
            .unwrap()
    }

    fn check_runs(&self, tree: &Tree, around: &[Kind]) {
        match tree {
            Tree::Request { .. } => {
                let depth = |kind| {
                    around.iter().filter(|other| **other == kind).count().try_into().unwrap()
                };
                let most: u32 = KINDS.into_iter().map(|kind| kind.most_runs(depth(kind))).product();
                assert!(self.runs_of(tree) <= most, "{} runs under {around:?}", self.runs_of(tree));
            }
            Tree::Call(kind, inner) => self.check_runs(inner, &[around, &[*kind]].concat()),
            Tree::Cancelled(_, inner) => self.check_runs(inner, around),
            Tree::Each(parts) | Tree::Joined(parts) => {
                for part in parts {
                    self.check_runs(part, around);
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_runs_never_exceed_what_the_declarations_allow(tree in trees()) {
        paused(async {
            let server = Server::down();
            assert!(!server.succeeds(&tree).await);
            server.check_runs(&tree, &[]);
        });
    }

    #[test]
    fn without_limits_each_declaration_multiplies_once(kinds in prop::collection::vec(prop::sample::select(&[Kind::Block, Kind::Recursive][..]), 1..8)) {
        let request = Tree::Request { seconds: 1, panics: false };
        let tree = kinds.iter().fold(request, |inner, kind| Tree::Call(*kind, inner.into()));
        let runs = paused(async {
            let server = Server::down();
            server.succeeds(&tree).await;
            server.requests.take().len()
        });
        prop_assert_eq!(runs, if kinds.iter().all(|kind| *kind == kinds[0]) { 3 } else { 9 });
    }

    #[test]
    fn a_breaker_closes_once_its_server_is_back(tree in trees()) {
        let tree = Tree::Call(Kind::GuardedBlock, tree.into());
        paused(async {
            let server = Server::down();
            for _ in 0..4 {
                server.succeeds(&tree).await;
                sleep(secs(3)).await;
            }
            server.is_up.set(true);
            sleep(secs(5)).await;
            assert!(server.succeeds(&tree).await);
            assert_eq!(server.breaker.state(), CircuitState::Closed);
        });
    }

    #[test]
    fn neighbours_never_affect_each_other(tree in trees(), neighbour in trees()) {
        let requests = |neighbour: &Tree| paused(async {
            let (server, other) = (Server::down(), Server::down());
            tokio::join!(other.succeeds(neighbour), server.succeeds(&tree));
            server.requests.take()
        });
        prop_assert_eq!(requests(&neighbour), requests(&Tree::Each(Vec::new())));
    }
}
