//! One SQLite database on tokio's clock, and each process's unreliable connection to it.

use crate::error::Trouble;
use crate::lock::locked;
use crate::store::backend::Answer;
use crate::store::database::{failed, micros, upkeep};
use crate::store::sqlite::{Purpose, Sqlite, Transactions, open};
use crate::store::{LocalWorkers, Store};
use fastrand::Rng;
use rusqlite::Connection;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};

/// Notes each time that an event ends, and each process that is declared dead, with its claim if
/// it had only one.
const WITNESSES: &str = "
    CREATE TABLE endings (request_id);
    CREATE TRIGGER removed AFTER DELETE ON retry_queue WHEN old.lane = 0
        BEGIN INSERT INTO endings VALUES (old.request_id); END;
    CREATE TRIGGER recorded AFTER UPDATE OF lane ON retry_queue WHEN old.lane = 0 AND new.lane > 0
        BEGIN INSERT INTO endings VALUES (old.request_id); END;
    CREATE TABLE verdicts (process, only_claim);
    CREATE TRIGGER declared_dead BEFORE DELETE ON retry_processes BEGIN
        INSERT INTO verdicts SELECT old.id, iif(count(*) = 1, request_id, NULL)
        FROM retry_queue WHERE token >> 24 = old.id HAVING count(*) > 0;
    END";

pub(super) struct World {
    pub db: Connection,
    pub rng: Rng,
    origin: Instant,
    /// The database is away for everyone.
    pub down_until: Instant,
    pub processes: BTreeMap<i64, Process>,
    /// For each request id, the attempts that may be counted against it.
    pub faults: BTreeMap<String, u32>,
    pub violations: Vec<String>,
}

#[derive(Default)]
pub(super) struct Process {
    pub is_dead: bool,
    /// The database is away for this process alone.
    pub cut_until: Option<Instant>,
    /// The next write is committed, but its answer is lost.
    pub loses_answer: bool,
    /// The next write takes this long to arrive, and this long to be answered.
    pub delays: (Duration, Duration),
    upkeep: Option<AbortHandle>,
}

pub(super) type Shared = Arc<Mutex<World>>;

impl World {
    pub(super) fn new(seed: u64) -> Shared {
        let mut db = Connection::open_in_memory().unwrap();
        open::keep_statements(&db).unwrap();
        open::migrate(&mut db).unwrap();
        db.execute_batch(WITNESSES).unwrap();
        Arc::new(Mutex::new(Self {
            db,
            rng: Rng::with_seed(seed),
            origin: Instant::now(),
            down_until: Instant::now(),
            processes: BTreeMap::new(),
            faults: BTreeMap::new(),
            violations: Vec::new(),
        }))
    }

    /// The store of a new process.
    pub(super) fn open(world: &Shared) -> Store {
        let local = LocalWorkers::new(locked(world).rng.u64(..), || Instant::now().into_std());
        let database = Arc::new(Sqlite(Way { world: Arc::clone(world), process: local.process }));
        let upkeep = tokio::spawn(upkeep::run(database.clone(), Arc::clone(&local))).abort_handle();
        let process = Process { upkeep: Some(upkeep), ..Process::default() };
        locked(world).processes.insert(local.process, process);
        Store { backend: database, local, upkeep: Some(Arc::new(())) }
    }

    pub(super) fn process(&mut self, id: i64) -> &mut Process {
        self.processes.get_mut(&id).unwrap()
    }

    /// Kills a process. Its tasks go on for a while, but nothing that they do is seen.
    pub(super) fn kill(&mut self, id: i64) {
        let process = self.process(id);
        process.is_dead = true;
        process.upkeep.take().inspect(AbortHandle::abort);
    }

    fn hear_verdicts(&mut self) {
        let mut verdicts = self.db.prepare_cached("SELECT * FROM verdicts").unwrap();
        let verdicts = verdicts.query_map([], |row| row.try_into()).unwrap();
        let verdicts: Vec<(i64, Option<String>)> = verdicts.map(Result::unwrap).collect();
        for (id, only_claim) in verdicts {
            self.db.execute("DELETE FROM verdicts", []).unwrap();
            let process = &self.processes[&id];
            let was_just_cut = process.cut_until.is_some_and(|end| end.elapsed().as_secs() < 5);
            if !process.is_dead && !was_just_cut {
                self.violations.push(format!("the healthy process {id} was declared dead"));
            }
            if let Some(request_id) = only_claim {
                *self.faults.entry(request_id).or_default() += 1;
            }
        }
    }
}

struct Way {
    world: Shared,
    process: i64,
}

impl Transactions for Way {
    fn run<T: Send + 'static>(
        &self,
        purpose: Purpose,
        work: impl FnOnce(&Connection, i64) -> rusqlite::Result<T> + Send + 'static,
    ) -> Answer<'_, T> {
        let away = || failed(self.name(), Trouble::Outage, "it is away");
        Box::pin(async move {
            let (latency, (there, back), loses_answer) = {
                let mut world = locked(&self.world);
                let latency = Duration::from_millis(world.rng.u64(1..20));
                let process = world.process(self.process);
                if purpose == Purpose::Write {
                    (
                        latency,
                        std::mem::take(&mut process.delays),
                        std::mem::take(&mut process.loses_answer),
                    )
                } else {
                    (latency, Default::default(), false)
                }
            };
            sleep(latency + there).await;
            let output = {
                let (mut world, now) = (locked(&self.world), Instant::now());
                let Process { is_dead, cut_until, .. } = *world.process(self.process);
                if is_dead || now < world.down_until || cut_until.is_some_and(|end| now < end) {
                    return Err(away());
                }
                let output = work(&world.db, micros(now - world.origin)).unwrap();
                if purpose == Purpose::Write {
                    world.hear_verdicts();
                }
                output
            };
            sleep(back).await;
            if loses_answer { Err(away()) } else { Ok(output) }
        })
    }

    fn name(&self) -> &'static str {
        "the simulated database"
    }
}
