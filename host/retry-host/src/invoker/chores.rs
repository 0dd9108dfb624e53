//! What a worker does now and then beside its events: it deletes old dead letters, if it was told
//! to, and keeps the gauges up to date.

use crate::queue::dead_letter::DeadLetter;
use crate::queue::intake::Intake;
use crate::queue::{QueueStats, bulk};
use crate::report::{self, Subject};
use crate::store::{List, Listed};
use std::future::pending;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const GAUGES_EVERY: Duration = Duration::from_secs(15);
/// Old letters are looked for every tenth of the retention, within these bounds.
const PURGE_EVERY: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(600)];

pub(super) async fn run(
    intake: Arc<Intake>,
    retention: Option<Duration>,
) -> std::convert::Infallible {
    tokio::join!(purge(&intake, retention), update_gauges(&intake));
    pending().await
}

async fn purge(intake: &Intake, retention: Option<Duration>) {
    let Some(retention) = retention else { return };
    // Letters are in the order of their failures. One whose time cannot be read is kept.
    let is_expired =
        |letter: Listed| match letter.kept_for.or_else(|| DeadLetter::read(letter).age()) {
            Some(age) if age < retention => ControlFlow::Break(()),
            age => ControlFlow::Continue(age.is_some()),
        };
    loop {
        match bulk::clear_where(intake, List::DeadLetters, false, is_expired).await {
            Ok(0) => {}
            Ok(letters) => report::dead_letters_expired(&intake.function, letters),
            Err(error) => report::backend_failed(
                &intake.function,
                Subject::default(),
                "purge",
                &error.to_string(),
            ),
        }
        sleep((retention / 10).clamp(PURGE_EVERY[0], PURGE_EVERY[1])).await;
    }
}

async fn update_gauges(intake: &Intake) {
    if !cfg!(feature = "metrics") {
        return;
    }
    loop {
        let started = Instant::now();
        let stats = QueueStats::read(intake).await;
        let took = started.elapsed();
        match &stats {
            // An idle invoker sets no timer, so that a paused clock stays where it is.
            Ok(stats)
                if !intake.store.is_shared()
                    && stats.waiting() + stats.running() + stats.undelivered() == 0 =>
            {
                intake.exchanged.notified().await;
            }
            Ok(_) => {}
            Err(error) => report::backend_failed(
                &intake.function,
                Subject::default(),
                "stats",
                &error.to_string(),
            ),
        }
        // Counting a great many dead letters is slow, so the sleep is at least a hundred times as
        // long as the count took.
        sleep(if stats.is_ok() { GAUGES_EVERY.max(took * 100) } else { GAUGES_EVERY }).await;
    }
}
