//! One connection, and the jobs that wait for it. They share one of tokio's blocking threads, so
//! a job never waits for a task whose own thread is blocked.

use crate::lock::locked;
use rusqlite::Connection;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

/// SQLite's write lock has no queue: other connections try it every millisecond. So after this
/// much work without a break, a session pauses for long enough to let one of them in.
const LONGEST_WITHOUT_BREAK: Duration = Duration::from_millis(100);
const BREAK: Duration = Duration::from_millis(2);

type Job = Box<dyn FnOnce(&mut Connection) + Send>;

#[derive(Clone)]
pub(super) struct Session(Arc<Shared>);

struct Shared {
    /// `None` while no thread is working the jobs off.
    jobs: Mutex<Option<VecDeque<Job>>>,
    connection: Mutex<PacedConnection>,
}

struct PacedConnection {
    connection: Connection,
    started: Instant,
    last_job_ended: Instant,
}

/// Runs the waiting jobs. If it is dropped early, by a panic or with its runtime, the waiting jobs
/// fail.
struct Runner(Option<Arc<Shared>>);

impl Session {
    pub(super) fn new(connection: Connection) -> Self {
        let paced =
            PacedConnection { connection, started: Instant::now(), last_job_ended: Instant::now() };
        Self(Arc::new(Shared { jobs: Mutex::default(), connection: Mutex::new(paced) }))
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Connection) -> T + Send + 'static,
    ) -> Result<T, oneshot::error::RecvError> {
        let (sender, output) = oneshot::channel();
        let job: Job = Box::new(move |connection| _ = sender.send(job(connection)));
        let is_first = {
            let mut jobs = locked(&self.0.jobs);
            let is_first = jobs.is_none();
            jobs.get_or_insert_default().push_back(job);
            is_first
        };
        if is_first {
            let runner = Runner(Some(Arc::clone(&self.0)));
            tokio::task::spawn_blocking(move || runner.work());
        }
        output.await
    }
}

impl Runner {
    fn work(mut self) {
        while let Some(shared) = &self.0 {
            let mut jobs = locked(&shared.jobs);
            let Some(job) = jobs.as_mut().and_then(VecDeque::pop_front) else {
                *jobs = None;
                drop(jobs);
                self.0 = None;
                return;
            };
            drop(jobs);
            locked(&shared.connection).run(job);
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        if let Some(shared) = &self.0 {
            locked(&shared.jobs).take();
        }
    }
}

impl PacedConnection {
    fn run(&mut self, job: Job) {
        let rested = self.last_job_ended.elapsed();
        if rested >= BREAK || self.started.elapsed() >= LONGEST_WITHOUT_BREAK {
            std::thread::sleep(BREAK.saturating_sub(rested));
            self.started = Instant::now();
        }
        job(&mut self.connection);
        self.last_job_ended = Instant::now();
    }
}
