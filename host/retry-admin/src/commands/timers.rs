//! Lists the timers with their last and next runs.

use crate::output::Output;
use crate::text::{precise_time, time};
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
            }))
        });
    }
    let rows = timers.iter().map(|timer| {
        let [last, next] = [timer.last(), timer.next()].map(|at| at.map_or("-".to_owned(), time));
        vec![timer.name().to_owned(), last, next, timer.schedule().unwrap_or("?").to_owned()]
    });
    output.table(&["TIMER", "LAST", "NEXT", "SCHEDULE"], rows.collect())
}
