//! Tells a trial about its call, ahead of each attempt.

use super::state::{Room, Trial};
use crate::call::backoff::Backoff;
use crate::call::declared::Declared;
use crate::call::driver::Driver;
use crate::call::guarded::Guarded;
use crate::class::ErrorClass;
use crate::guard::Guards;
use crate::policy::decision::decide;
use crate::policy::reason::StopReason;
use crate::report::scrub::scrubbed;
use crate::report::text::Text;
use crate::testing::run::{GaveUp, Run};
use crate::testing::subject::Subject;
use crate::time::platform::Instant;
use std::panic::Location;
use std::sync::Arc;

impl Guarded {
    #[track_caller]
    pub fn trial(&mut self, guards: Guards<'_>) -> Trial {
        self.running.trial.started().of_caller(&self.driver(guards))
    }
}

impl Trial {
    /// `of`, for generated code, whose line is the place.
    #[track_caller]
    pub(super) fn of_caller(self, driver: &Driver<'_>) -> Self {
        let caller = Location::caller();
        self.of(driver, || format!("{}:{}", caller.file(), caller.line()))
    }

    /// Takes the call's names, and the room that it has for a retry.
    pub(in crate::call) fn of(self, driver: &Driver<'_>, place: impl FnOnce() -> String) -> Self {
        self.with(|state| {
            state.room = room(driver);
            if state.subject.is_none() {
                let subject = Arc::new(subject(driver, place()));
                state.run =
                    Run::current().map(|run| (Arc::downgrade(&run), run.call_begins(&subject)));
                state.subject = Some(subject);
            }
        });
        self
    }

    pub fn hedged(self) -> Self {
        self.with(|state| state.is_hedged = true);
        self
    }

    pub fn once(self, declared: &'static Declared) -> Self {
        self.with(|state| state.once = Some(declared));
        self
    }

    /// For a request that may not be sent again.
    pub(crate) fn repeatable_if(self, is_repeatable: bool) -> Self {
        self.with(|state| state.room = state.room.filter(|_| is_repeatable));
        self
    }

    /// The option `backoff` has the count and the next delay.
    pub fn backoff<I>(self, backoff: &mut Backoff<I>) -> Self {
        self.with(|state| {
            state.room =
                state.room.zip(backoff.peek()).and_then(|(room, delay)| match room.until {
                    Some(until) => Some(Room { until: Some(until.checked_sub(delay)?), ..room }),
                    None => Some(room),
                });
        });
        self
    }

    /// A test's message may not show why a call has failed, so `every_fault` adds that.
    pub(in crate::call) fn gave_up(driver: &Driver<'_>, reason: StopReason, error: Text<'_>) {
        if let Some(run) = Run::current() {
            let function = subject(driver, String::new()).title();
            run.call_gave_up(GaveUp { function, reason, error: scrubbed(&error.with_causes()) });
        }
    }
}

/// It reckons with the longest delay that jitter can draw, so the answer is the same in each run.
fn room(driver: &Driver<'_>) -> Option<Room> {
    let counts = driver.tally.counts();
    let retry = decide(driver.policy, counts, ErrorClass::Transient, |most| most).ok()?;
    Some(Room {
        retries: driver.policy.max_retry_count.map(|most| most - counts.retries),
        until: Instant::now().checked_add(driver.time_left().checked_sub(retry.delay)?),
    })
}

fn subject(Driver { report, .. }: &Driver<'_>, place: String) -> Subject {
    let function = Some(report.site.function()).filter(|name| !name.is_empty());
    Subject {
        module: report.site.module,
        function: function.or(report.name).unwrap_or_default().to_owned(),
        owner: report.site.owner(),
        name: report.name.map(str::to_owned),
        profile: report.profile.map(str::to_owned),
        place,
        has_body: function.is_some(),
    }
}
