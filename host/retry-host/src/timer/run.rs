//! The timer's loop. Each turn looks at the status, runs what is due, and writes the status. A
//! singleton holds the store's lock for that time, and goes by the store's clock.

use super::clock::Clock;
use super::outbox::Outbox;
use super::status::Status;
use super::{TimerContext, TimerSchedule};
use crate::backoff::Failures;
use crate::fault::Fault;
use crate::function::{Function, Handler};
use crate::report::{self, Subject};
use crate::stop::Stop;
use crate::store::{Member, unwritten};
use crate::{Error, InvocationRecord, Store};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::time::{Instant, sleep};

/// A run that wakes later than this was missed, as when the machine was suspended.
const ON_TIME: Duration = Duration::from_secs(1);
/// Sleep comes in steps, to notice a suspended machine or a corrected clock.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// How soon a singleton asks again while another process has the lock.
const LOCK_POLL: Duration = Duration::from_millis(500);

pub(super) struct Settings {
    pub function: Arc<Function>,
    pub outbox: Option<Arc<Outbox>>,
    pub schedule: TimerSchedule,
    pub handler: Handler<TimerContext>,
    pub store: Store,
    pub run_on_startup: bool,
    pub is_singleton: bool,
    /// Whether a singleton goes by the clock that a test has set, and not by the store's.
    pub keeps_clock: bool,
}

pub(super) struct Runner {
    settings: Settings,
    stop: Stop,
    clock: Clock,
    /// A singleton's place among the process's workers, which keeps its heartbeat going.
    member: Option<Member>,
    status: Status,
    /// The status as the store has it.
    stored: Option<String>,
    has_lock: bool,
    /// The time since which the timer has been free to run.
    free_since: SystemTime,
}

impl Runner {
    /// A first status is written at once, so that even the first occurrence cannot be missed.
    pub(super) async fn start(settings: Settings, clock: Clock, stop: Stop) -> Result<Self, Error> {
        let (Settings { store, schedule, .. }, name) = (&settings, &settings.function.name);
        let member = settings.is_singleton.then(|| store.local.join(Arc::clone(name), Vec::new()));
        let (free_since, stored) = (clock.now(), store.backend.timer_status(name).await?);
        let status = Status::read(stored.as_deref(), schedule, None, free_since);
        let mut runner =
            Self { settings, stop, clock, member, status, stored, has_lock: false, free_since };
        if runner.member.is_some() {
            // A singleton goes by the store's clock, so the next occurrence is not taken from this
            // machine's.
            runner.status.next = None;
        }
        if runner.begin_turn().await? {
            runner.end_turn().await?;
        }
        if runner.member.is_some() {
            runner.free_since = runner.clock.now();
        }
        Ok(runner)
    }

    /// False if another process has the lock.
    async fn begin_turn(&mut self) -> Result<bool, Error> {
        let (Settings { store, schedule, .. }, name) =
            (&self.settings, &self.settings.function.name);
        if let Some(member) = &self.member {
            if !store.is_shared() {
                unwritten::sweep(&*store.backend, &store.local).await;
            }
            let lock = store.backend.lock_timer(Arc::clone(name), member.id).await?;
            let now = lock.now.filter(|_| !self.settings.keeps_clock);
            self.clock = now.map_or(self.clock, |now| Clock::Set(now, Instant::now()));
            if !lock.is_taken {
                return Ok(false);
            }
            self.status =
                Status::read(lock.status.as_deref(), schedule, self.status.next, self.clock.now());
            (self.stored, self.has_lock) = (lock.status, true);
        }
        if self.status.correct(schedule, self.clock.now()) {
            report::clock_set_back(name);
        }
        Ok(true)
    }

    async fn end_turn(&mut self) -> Result<(), Error> {
        let (Settings { store, .. }, name) = (&self.settings, &self.settings.function.name);
        let unless_stored =
            |status: &Status| Some(status.json()).filter(|json| Some(json) != self.stored.as_ref());
        if self.member.is_none() && unless_stored(&self.status).is_some() {
            self.status.keep_later_failure(store.backend.timer_status(name).await?.as_deref());
        }
        let changed = unless_stored(&self.status);
        match (&self.member, changed.clone()) {
            (Some(member), changed) if self.has_lock => {
                store.backend.unlock_timer(Arc::clone(name), member.id, changed).await?;
            }
            (None, Some(json)) => store.backend.set_timer_status(name, json).await?,
            _ => return Ok(()),
        }
        (self.stored, self.has_lock) = (changed.or(self.stored.take()), false);
        Ok(())
    }

    pub(super) async fn run(mut self) -> Result<(), Error> {
        let (mut failures, mut startup) =
            (Failures::default(), self.settings.run_on_startup.then_some(self.free_since));
        loop {
            let wait = match self.turn(&mut startup).await {
                Ok(wait) => {
                    failures = Failures::default();
                    wait
                }
                Err(error) => {
                    report::backend_failed(
                        &self.settings.function.name,
                        Subject::default(),
                        "store",
                        &error.to_string(),
                    );
                    // Only a singleton has to wait for the store.
                    failures.add().min(if self.member.is_some() {
                        Duration::MAX
                    } else {
                        self.until_next()
                    })
                }
            };
            let pause = async {
                if wait.is_zero() { tokio::task::yield_now().await } else { sleep(wait).await }
            };
            if self.stop.unless_requested(pause).await.is_none() {
                return self.end_turn().await;
            }
        }
    }

    fn until(&self, time: SystemTime) -> Duration {
        time.duration_since(self.clock.now()).unwrap_or_default()
    }

    fn until_next(&self) -> Duration {
        self.status.next.map_or(LONGEST_SLEEP, |next| self.until(next)).min(LONGEST_SLEEP)
    }

    /// Returns the wait until the next turn.
    async fn turn(&mut self, startup: &mut Option<SystemTime>) -> Result<Duration, Error> {
        if self.has_lock {
            self.end_turn().await?;
        }
        if !self.begin_turn().await? {
            return Ok(LOCK_POLL);
        }
        let now = self.clock.now();
        let due = self.status.next.filter(|next| *next <= now);
        if let Some(scheduled) =
            due.into_iter().chain(startup.take()).min().filter(|_| !self.stop.is_requested())
        {
            let is_past_due = scheduled < self.free_since || now > scheduled + ON_TIME;
            // Counting from now drops the other missed occurrences.
            let next = self.settings.schedule.next_after(if is_past_due {
                now.max(scheduled)
            } else {
                scheduled
            });
            let context = TimerContext { scheduled, last: self.status.last, next, is_past_due };
            if let Some(result) = self.run_once(context).await {
                self.status.ran(scheduled, next, result);
            }
            self.free_since = self.clock.now();
        }
        self.end_turn().await?;
        Ok(self.until_next())
    }

    /// `None` if shutdown cut the run off.
    async fn run_once(&self, context: TimerContext) -> Option<Result<(), Fault>> {
        let Settings { function, handler, .. } = &self.settings;
        report::received(&function.name, 1);
        let until_next = context.next.map_or(Duration::MAX, |next| self.until(next));
        let run =
            function.run(handler, context.clone(), Subject::default(), until_next, &self.stop);
        let result = tokio::select! {
            biased;
            result = run => result?,
            never = self.warn_of_overrun(context.next) => match never {},
        };
        let Err(fault) = result else { return Some(Ok(())) };
        function.report_given_up(Subject::default(), 1, &fault);
        if let Some(outbox) = &self.settings.outbox {
            let record = InvocationRecord::of_trigger(&function.name, context.payload(), &fault);
            outbox.add(record, fault.is_throttle()).await;
        }
        Some(Err(fault))
    }

    /// Warns once the next occurrence is late, and again each time that the run's length doubles.
    async fn warn_of_overrun(&self, next: Option<SystemTime>) -> std::convert::Infallible {
        let Some(next) = next else { return std::future::pending().await };
        let started = Instant::now();
        sleep(self.until(next) + ON_TIME).await;
        loop {
            report::run_overran(&self.settings.function.name, started.elapsed());
            sleep(started.elapsed()).await;
        }
    }
}
