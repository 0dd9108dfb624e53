//! Lists the timers with their last and next runs, and their last failures.

use crate::output::Output;
use crate::text::{precise_time, shortened, time};
use anyhow::Result;
use retry_host::Store;
use serde_json::json;

pub async fn list(store: &Store, output: &mut Output) -> Result<()> {
    let timers = store.timers().await?;
    if output.is_json {
        return timers.iter().try_for_each(|timer| {
            output.json(&json!({
                "timer": timer.name(),
                "schedule": timer.schedule(),
                "last": timer.last().map(precise_time),
                "next": timer.next().map(precise_time),
                "lastFailure": timer.last_failure().map(|(at, _)| precise_time(at)),
                "lastError": timer.last_failure().map(|(_, error)| error),
            }))
        });
    }
    let rows = timers.iter().map(|timer| {
        let (failed, error) = timer.last_failure().unzip();
        let [last, next, failed] =
            [timer.last(), timer.next(), failed].map(|at| at.map_or("-".to_owned(), time));
        let schedule = timer.schedule().unwrap_or("?").to_owned();
        vec![
            timer.name().to_owned(),
            last,
            next,
            schedule,
            failed,
            shortened(error.unwrap_or("-"), 64),
        ]
    });
    output.table(&["TIMER", "LAST", "NEXT", "SCHEDULE", "LAST FAILURE", "ERROR"], rows.collect())
}
