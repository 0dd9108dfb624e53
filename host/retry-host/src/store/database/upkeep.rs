//! What a process does for all its workers on one database, where no handler can hold it up: it
//! sends heartbeats, puts back the claims of dead processes, sweeps its own overdue claims, polls
//! for new rows, and looks out for a clock that has been set back.

use super::heartbeats::{INTERVAL, Watch};
use super::{Database, POLL};
use crate::report::{self, Subject};
use crate::store::local::LocalWorkers;
use crate::store::unwritten;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

const RENEWAL: Duration = Duration::from_secs(30);
const CATCH_UP: Duration = Duration::from_secs(1);
const SWEEP: Duration = Duration::from_millis(250);
const LONGEST_POLL_PAUSE: Duration = Duration::from_secs(5);

/// Runs until it is dropped. It leaves the database alone while the process has no worker.
pub(in crate::store) async fn run(database: Arc<dyn Database>, local: Arc<LocalWorkers>) {
    local.at_work().await;
    let listener = Arc::downgrade(&local);
    database.listen(Arc::new(move |function| {
        listener.upgrade().inspect(|local| local.wake(function, None));
    }));
    // Reaping can be slow, and must not delay the next heartbeat.
    let (verdicts, mut dead) = watch::channel(Vec::new());
    let reap = async {
        while dead.changed().await.is_ok() {
            let dead = dead.borrow_and_update().clone();
            for process in dead {
                match database.reap(process).await {
                    Ok(0) => {}
                    Ok(claims) => report::process_lost(database.name(), claims),
                    Err(error) => report_failure(&local, "reap", &error),
                }
            }
        }
    };
    let beat = async {
        let mut watch = Watch::default();
        loop {
            local.at_work().await;
            let started = Instant::now();
            match database.beat(local.process).await {
                Ok(quiet) => {
                    verdicts.send_replace(watch.answered(quiet, Instant::now().into_std()));
                }
                Err(error) => {
                    watch.unanswered();
                    verdicts.send_replace(Vec::new());
                    report_failure(&local, "heartbeat", &error);
                }
            }
            sleep_until(started + INTERVAL).await;
        }
    };
    tokio::join!(
        beat,
        reap,
        sweep(&*database, &local),
        poll(&*database, &local),
        renew(&*database, &local),
        catch_up(&*database, &local)
    );
}

fn report_failure(local: &LocalWorkers, action: &'static str, error: &crate::Error) {
    for function in local.functions() {
        report::backend_failed(&function, Subject::default(), action, &error.to_string());
    }
}

async fn sweep(database: &dyn Database, local: &LocalWorkers) {
    loop {
        local.at_work().await;
        if local.ledger(|ledger, now| ledger.needs_audit(now)) {
            let started = local.now();
            if let Ok(held) = database.claims_of(local.process).await {
                local.ledger(|ledger, _| ledger.audited(held, started));
            }
        }
        unwritten::sweep(database, local).await;
        sleep(SWEEP).await;
    }
}

/// Polls for all the idle workers in one query. After a failure they are all woken, so that each
/// one reports the outage and keeps trying by itself.
async fn poll(database: &dyn Database, local: &LocalWorkers) {
    loop {
        local.at_work().await;
        let (lanes, started) = (local.idle_lanes(), Instant::now());
        if lanes.is_empty() {
            sleep(POLL).await;
            continue;
        }
        let idle = lanes.iter().map(|(worker, _)| *worker).collect();
        local.wake_workers(&database.poll(lanes).await.unwrap_or(idle));
        // A slow poll must not take more than a fifth of a connection's time.
        sleep((started.elapsed() * 4).clamp(POLL, LONGEST_POLL_PAUSE)).await;
    }
}

async fn renew(database: &dyn Database, local: &LocalWorkers) {
    loop {
        local.at_work().await;
        if let Err(error) = database.renew(local.process).await {
            report_failure(local, "heartbeat", &error);
        }
        sleep(RENEWAL).await;
    }
}

/// The search reads every delayed row, so it takes at most a hundredth of a connection's time. If
/// it fails, so does the heartbeat, which reports that.
async fn catch_up(database: &dyn Database, local: &LocalWorkers) {
    loop {
        local.at_work().await;
        let (functions, started) = (local.functions(), Instant::now());
        match database.catch_up(functions.iter().cloned().collect()).await {
            Ok(0) => sleep((started.elapsed() * 100).clamp(CATCH_UP, 60 * CATCH_UP)).await,
            Ok(_) => functions.iter().for_each(|function| local.wake(function, None)),
            Err(_) => sleep(CATCH_UP).await,
        }
    }
}
