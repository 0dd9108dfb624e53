//! The timer's loop.

use super::clock::Clock;
use super::{TimerContext, TimerSchedule};
use crate::destination::AnyDestination;
use crate::fault::{Fault, guarded};
use crate::report::{self, Subject};
use crate::stop::Stop;
use crate::{BoxFuture, Condition, Error, InvocationRecord, Store};
use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime};

/// A run that wakes later than this was missed, as when the machine was suspended.
const ON_TIME: Duration = Duration::from_secs(1);

pub(super) type Handler = Box<dyn Fn(TimerContext) -> BoxFuture<Result<(), Fault>> + Send + Sync>;

pub(super) struct Settings {
    pub name: String,
    pub schedule: TimerSchedule,
    pub handler: Handler,
    pub store: Store,
    pub run_on_startup: bool,
    pub on_failure: Option<AnyDestination>,
}

/// It is stored, so its keys are fixed.
#[derive(Serialize, Deserialize)]
pub(super) struct Status {
    schedule: String,
    last: Option<SystemTime>,
    next: Option<SystemTime>,
}

impl Settings {
    /// A first status is written at once, so that even the first occurrence cannot be missed.
    pub(super) async fn load(&self, now: SystemTime) -> Result<Status, Error> {
        let stored = self.store.backend.timer_status(&self.name).await?;
        let stored: Option<Status> = stored.and_then(|status| serde_json::from_str(&status).ok());
        let schedule = self.schedule.to_string();
        match stored {
            Some(status) if status.schedule == schedule => Ok(status),
            other => {
                let status = Status {
                    schedule,
                    last: other.and_then(|status| status.last),
                    next: self.schedule.next_after(now),
                };
                self.save(&status).await.map(|()| status)
            }
        }
    }

    async fn save(&self, status: &Status) -> Result<(), Error> {
        self.store.backend.set_timer_status(&self.name, crate::json::ascii(status)).await
    }

    pub(super) async fn run(
        self,
        mut status: Status,
        clock: Clock,
        started: SystemTime,
        stop: Stop,
    ) -> Result<(), Error> {
        // The time since which the timer has been free to run.
        let mut free_since = started;
        if self.run_on_startup {
            status.next = Some(status.next.map_or(started, |next| next.min(started)));
        }
        while let Some(scheduled) = status.next {
            if stop.unless_requested(clock.sleep_until(scheduled)).await.is_none() {
                break;
            }
            let now = clock.now();
            let is_past_due = scheduled < free_since || now > scheduled + ON_TIME;
            // Counting from now drops the other missed occurrences.
            let next =
                self.schedule.next_after(if is_past_due { now.max(scheduled) } else { scheduled });
            if !self
                .run_once(TimerContext { scheduled, last: status.last, next, is_past_due }, &stop)
                .await
            {
                break;
            }
            (status.last, status.next) = (Some(scheduled), next);
            match self.save(&status).await {
                Err(error) if stop.is_requested() => return Err(error),
                Err(error) => report::backend_failed(
                    &self.name,
                    Subject::default(),
                    "store",
                    &error.to_string(),
                ),
                Ok(()) => {}
            }
            free_since = clock.now();
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// False if shutdown cut the run off. An error by then may only be a cancelled retry.
    async fn run_once(&self, context: TimerContext, stop: &Stop) -> bool {
        report::received(&self.name, 1);
        let call = guarded(async { (self.handler)(context.clone()).await });
        let fault = match stop.within_grace(Duration::ZERO, call).await {
            Some(Ok(())) => return true,
            Some(Err(fault)) if !stop.is_requested() => fault,
            _ => return false,
        };
        report::attempt_failed(&self.name, fault.is_throttle());
        report::gave_up(
            &self.name,
            Subject::default(),
            1,
            Condition::RetriesExhausted,
            &fault.payload.error_message,
        );
        if let Some(destination) = &self.on_failure
            && let Err(error) = destination
                .send(InvocationRecord::of_trigger(&self.name, context.payload(), &fault.payload))
                .await
        {
            report::delivery_failed(&self.name, Subject::default(), &error);
        }
        true
    }
}
