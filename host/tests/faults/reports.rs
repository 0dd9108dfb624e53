//! What the store's own thread tells the operator.

use crate::workers::{CURRENT, accepted, kill, start};
use hostkit::database::Database;
use retry_host::{BoxError, InvocationContext, Invoker};
use serde_json::Value;
use testkit::events::Events;
use testkit::time::until;

#[tokio::test]
async fn a_lost_worker_and_a_failed_heartbeat_are_reported() {
    let (database, events) = (Database::sqlite(), Events::collect_everywhere());
    let mut worker = start(CURRENT, &database, "hang");
    accepted(&database, 16).await;
    until(async || database.number("SELECT count(token) FROM retry_queue").await == 16).await;
    kill(&mut worker).await;

    let idle = async |(): (), _: InvocationContext| Ok::<(), BoxError>(());
    let builder = Invoker::builder("bystander", idle).store(database.store().await);
    let _invoker = builder.start().await.unwrap();
    let is_loss = |event: &Value| {
        event["message"] == "a worker was lost"
            && event["store"].as_str().unwrap().contains(&database.location)
            && event["claims"] == 16
    };
    until(async || events.json().iter().any(is_loss)).await;

    database.execute("DROP TABLE retry_processes").await;
    let is_failure =
        |event: &Value| event["function"] == "bystander" && event["action"] == "heartbeat";
    until(async || events.json().iter().any(is_failure)).await;
}
