//! How a breaker admits an attempt, and hears of its end.

use super::CircuitBreaker;
use super::machine::{self, Echo};
use super::slow::Watch;
use super::state::CircuitState;
use crate::report::site::Site;
use crate::report::text::Text;
use crate::scope::frame::{AtBreaker, Heard, Key};
use crate::scope::stack;
use crate::time::platform::Instant;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

/// The breaker's leave for one attempt to run.
pub(crate) struct Permit {
    /// What the attempt shows to the calls inside it.
    pub shown: AtBreaker,
    /// Boxed, so that an attempt under a closed breaker has little to set up.
    rare: Option<Box<Rare>>,
}

#[derive(Default)]
struct Rare {
    probe: Option<Arc<()>>,
    /// Set if the breaker has a slow threshold.
    watch: Option<Watch>,
}

impl Permit {
    /// Whether it is that of a closed breaker without a slow threshold. It then owns no memory.
    #[inline]
    pub(crate) fn is_ordinary(&self) -> bool {
        self.rare.is_none()
    }
}

/// What the end of an attempt says about the server.
#[derive(Clone, Copy)]
pub(crate) enum Health {
    Good,
    /// With the time for which the server has asked to be left alone.
    Bad(Duration),
    Unknown,
}

impl CircuitBreaker {
    /// Puts a permit in `place`, which is empty, and returns whether the attempt may run.
    #[inline(always)]
    #[expect(clippy::inline_always, reason = "as a call it would be much of a success's cost")]
    pub(crate) fn admit(&self, place: &mut Option<Permit>, site: impl FnOnce() -> Site) -> bool {
        let Some(period) = self.machine.period_if_closed().filter(|_| self.slow.length().is_none())
        else {
            *place = self.admit_under_lock(&site());
            return place.is_some();
        };
        let shown = AtBreaker { key: Key::of(self), period, watch: None };
        mem::forget(place.replace(Permit { shown, rare: None }));
        true
    }

    /// An attempt inside a probe runs as a part of that probe.
    #[cold]
    fn admit_under_lock(&self, site: &Site) -> Option<Permit> {
        self.count_slow();
        let key = Key::of(self);
        let joined = stack::find(|frame| self.machine.join_probe(frame.at_breaker(key)?.period));
        let of_machine = joined.or_else(|| {
            let (permit, change) =
                self.machine.admit(Instant::now(), (site.module, site.function()));
            self.report(change);
            permit
        })?;
        let watch = self.slow.watch(|| of_machine.clone());
        let shown =
            AtBreaker { key, period: of_machine.period, watch: watch.as_ref().map(|it| it.number) };
        Some(Permit { shown, rare: Some(Box::new(Rare { probe: of_machine.probe, watch })) })
    }

    /// Whether one more success would change nothing.
    #[inline]
    pub(crate) fn is_spotless(&self) -> bool {
        self.machine.is_spotless()
    }

    /// An inner call that succeeds in an instant has asked a cache and not the server. It is not
    /// counted, or a cached token would hide each failure of the attempt around it.
    pub(crate) fn succeeded(&self, permit: Permit, heard: &Heard, was_instant: bool) {
        if !was_instant || stack::find(|frame| frame.at_breaker(Key::of(self))).is_none() {
            self.ended(permit, heard, Health::Good, None);
        }
    }

    /// Counts an attempt, unless one inside it has been counted.
    pub(crate) fn ended(
        &self,
        permit: Permit,
        heard: &Heard,
        health: Health,
        error: Option<Text<'_>>,
    ) {
        if heard.told_breaker {
            return;
        }
        let Rare { probe, watch } = permit.rare.map(|rare| *rare).unwrap_or_default();
        let permit = machine::Permit { period: permit.shown.period, probe };
        let was_slow = watch.is_some_and(|watch| !watch.ends_in_time());
        self.count_slow();
        let error = error.filter(|_| permit.probe.is_some()).map(Text::with_causes);
        let echo = error.map_or(Echo::None, |error| self.machine.echo(&permit, &error));
        let change = match (health, echo) {
            // `count_slow` has counted it.
            _ if was_slow => None,
            (Health::Good, Echo::None) => self.machine.succeeded(permit),
            (Health::Bad(hint), Echo::None | Echo::Doubtful) => {
                self.machine.failed(&permit, Instant::now(), hint)
            }
            _ => return,
        };
        self.report(change);
        self.answer_for_outer();
    }

    /// Keeps the attempts around this code from being counted, also as slow ones.
    pub(crate) fn answer_for_outer(&self) {
        stack::each(|frame| {
            if let Some(outer) = frame.at_breaker(Key::of(self)) {
                frame.heard.told_breaker = true;
                outer.watch.into_iter().for_each(|number| self.slow.excuse(number));
            }
        });
    }

    /// Hears the error of a call that it has refused, to know it if a probe fails with it.
    pub(crate) fn refused(&self, error: Text<'_>) {
        if self.state() == CircuitState::HalfOpen {
            self.machine.refused(error.with_causes(), Instant::now());
        }
    }
}
