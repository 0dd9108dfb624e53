//! Several processes work on one database under the paused clock, through crashes, outages, slow
//! handlers and late results. To repeat one run, set `SEED`.

mod world;

use crate::lock::locked;
use crate::{BoxError, InvocationContext, InvocationRecord, Invoker, Store};
use retry_runtime::RetryPolicy;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};
use world::{Shared, World};

const SEEDS: u64 = 80;
const FAULTS_EACH: u32 = 125;
const FUNCTIONS: [&str; 2] = ["first", "second"];
const ATTEMPTS: u32 = 3;
const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Event {
    Takes { millis: u64 },
    Fails { times: u32 },
    KillsItsProcess,
}

#[derive(Default)]
struct Seen {
    accepted: BTreeMap<String, Event>,
    handled: BTreeSet<String>,
    successes: BTreeSet<String>,
}

struct Run {
    world: Shared,
    seen: Arc<Mutex<Seen>>,
    /// A process that is no worker and never a victim, so that the queues get events all along.
    producer: Store,
    /// Each process, with its invokers of two functions.
    processes: Vec<(i64, Vec<Invoker<Event>>)>,
}

async fn handle(
    (world, seen, process): (Shared, Arc<Mutex<Seen>>, i64),
    event: Event,
    context: InvocationContext,
) -> Result<(), BoxError> {
    let (id, charged) = (context.request_id().to_owned(), context.retry_count());
    let (takes, fails) = match event {
        Event::Takes { millis } => (Duration::from_millis(millis), false),
        Event::Fails { times } => (Duration::ZERO, charged < times),
        Event::KillsItsProcess => (Duration::ZERO, true),
    };
    {
        let mut world = locked(&world);
        if world.process(process).is_dead {
            return Ok(());
        }
        let faults = world.faults.get(&id).copied().unwrap_or(0);
        if charged > faults {
            world
                .violations
                .push(format!("{event:?} was charged {charged} times for {faults} faults"));
        }
        if let Event::KillsItsProcess = event {
            world.kill(process);
        } else if fails || takes > TIMEOUT {
            world.faults.insert(id.clone(), faults + 1);
        }
    }
    sleep(takes).await;
    if fails {
        return Err("scripted".into());
    }
    locked(&seen).handled.insert(id);
    Ok(())
}

impl Run {
    /// Replaces the dead processes.
    async fn restart(&mut self) {
        self.processes.retain(|(id, _)| !locked(&self.world).process(*id).is_dead);
        while self.processes.len() < 3 {
            let (store, mut invokers) = (World::open(&self.world), Vec::new());
            let process = store.local.process;
            for function in FUNCTIONS {
                let (state, seen) =
                    ((self.world.clone(), self.seen.clone(), process), self.seen.clone());
                let note = move |record: InvocationRecord| {
                    locked(&seen).successes.insert(record.request_id().to_owned());
                    async { Ok(()) }
                };
                let handler = move |event, context| handle(state.clone(), event, context);
                let policy =
                    RetryPolicy::fixed_delay(i64::from(ATTEMPTS - 1), Duration::from_millis(300));
                let builder =
                    Invoker::builder(function, handler).store(store.clone()).policy(policy);
                let builder = builder.concurrency(3).timeout(TIMEOUT).grace_period(Duration::ZERO);
                invokers.push(builder.on_success(note).start().await.unwrap());
            }
            self.processes.push((process, invokers));
        }
    }

    fn below(&self, end: u64) -> u64 {
        locked(&self.world).rng.u64(..end)
    }

    fn any_process(&self) -> &(i64, Vec<Invoker<Event>>) {
        locked(&self.world).rng.choice(&self.processes).unwrap()
    }

    fn invoke(&self, event: Event) {
        let function = usize::from(self.below(2) == 0);
        let invoker = (self.below(2) == 0).then(|| self.any_process().1[function].clone());
        let queue = self.producer.queue(FUNCTIONS[function]);
        let seen = Arc::clone(&self.seen);
        tokio::spawn(async move {
            let accepted = match invoker {
                Some(invoker) => invoker.invoke(event).await,
                None => queue.invoke(event).await,
            };
            if let Ok(request_id) = accepted {
                locked(&seen).accepted.insert(request_id, event);
            }
        });
    }

    fn cause_a_fault(&self) {
        let (victim, span) = (self.any_process().0, Duration::from_millis(self.below(9000)));
        let (kind, end) = (self.below(100), Instant::now() + span);
        let world = || locked(&self.world);
        match kind {
            0..1 => self.invoke(Event::KillsItsProcess),
            1..3 => {
                let mut world = world();
                world.down_until = world.down_until.max(end);
            }
            3..8 => world().process(victim).cut_until = Some(end),
            8..18 => world().kill(victim),
            18..38 => world().process(victim).loses_answer = true,
            38..48 => world().process(victim).delays.0 = span,
            48..58 => world().process(victim).delays.1 = span,
            58..68 => self.invoke(Event::Takes { millis: 2001 + self.below(5000) }),
            68..80 => self.invoke(Event::Takes { millis: 1900 }),
            _ => self.invoke(Event::Fails { times: 1 + u32::try_from(kind % 3).unwrap() }),
        }
    }

    fn strings(&self, sql: &str) -> Vec<String> {
        let world = locked(&self.world);
        let mut query = world.db.prepare_cached(sql).unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// Returns the number of events that were accepted.
    async fn simulate(seed: u64) -> Result<usize, String> {
        let world = World::new(seed);
        let mut run = Self {
            producer: World::open(&world),
            world,
            seen: Arc::default(),
            processes: Vec::new(),
        };
        for _ in 0..FAULTS_EACH {
            run.restart().await;
            let (events, longest) = if run.below(40) == 0 { (60, 2) } else { (run.below(3), 400) };
            for _ in 0..events {
                run.invoke(Event::Takes { millis: run.below(longest) });
            }
            sleep(Duration::from_millis(run.below(100))).await;
            run.cause_a_fault();
            sleep(Duration::from_millis(run.below(400))).await;
        }
        // The longest delay has to pass, or an event could still be on its way.
        let calm = Instant::now() + Duration::from_secs(20);
        let finish = async {
            while Instant::now() < calm
                || !run.strings("SELECT request_id FROM retry_queue").is_empty()
            {
                run.restart().await;
                sleep(Duration::from_millis(500)).await;
            }
        };
        timeout(Duration::from_secs(600), finish).await.map_err(|_| "the work did not finish")?;
        run.audit()
    }

    fn audit(&self) -> Result<usize, String> {
        let endings = self.strings("SELECT request_id FROM endings");
        let dead = self.strings("SELECT request_id FROM retry_dead_letters");
        let miscounted = self.strings("SELECT function FROM retry_backlogs WHERE backlog <> 0");
        let (mut world, seen) = (locked(&self.world), locked(&self.seen));
        world.violations.extend(miscounted.iter().map(|name| format!("{name} is miscounted")));
        for (id, event) in &seen.accepted {
            let count = |list: &[String]| list.iter().filter(|other| *other == id).count();
            let faults = world.faults.get(id).copied().unwrap_or(0);
            match (count(&endings), count(&dead), seen.successes.contains(id)) {
                (1, 0, true) if seen.handled.contains(id) => {}
                (1, 1, false) if faults >= ATTEMPTS => {}
                ends => world
                    .violations
                    .push(format!("{event:?} with {faults} faults ended as {ends:?}")),
            }
        }
        if world.violations.is_empty() {
            Ok(seen.accepted.len())
        } else {
            Err(world.violations.join("\n"))
        }
    }
}

fn check(seed: u64) {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    let run = std::panic::AssertUnwindSafe(|| runtime.block_on(Run::simulate(seed)));
    match std::panic::catch_unwind(run).unwrap_or(Err("it panicked".to_owned())) {
        Ok(accepted) => assert!(accepted > 30, "SEED={seed}: only {accepted} events"),
        Err(violations) => panic!("SEED={seed}: {violations}"),
    }
}

#[test]
fn ten_thousand_faults() {
    const THREADS: usize = 4;
    if let Ok(seed) = std::env::var("SEED") {
        return check(seed.parse().unwrap());
    }
    std::thread::scope(|scope| {
        for first in 0..THREADS as u64 {
            scope.spawn(move || (first..SEEDS).step_by(THREADS).for_each(check));
        }
    });
}
