//! The commands for events that wait or run, for workers and timers, and a cautious redrive.

use crate::admin::Admin;
use retry_host::{BoxError, InvocationContext, Invoker, Timer, TimerContext};
use serde_json::{Value, json};

fn column(lines: &[Value], name: &str) -> Vec<Value> {
    lines.iter().map(|line| line[name].clone()).collect()
}

#[tokio::test]
async fn an_event_is_added_with_a_key_and_a_delay_and_then_cancelled() {
    let admin = Admin::sqlite();
    admin.ok("migrate --create").await;
    std::fs::write(admin.path("one"), "7").unwrap();
    std::fs::write(admin.path("many"), "1\n".repeat(450)).unwrap();
    let id =
        admin.json("invoke f one --create --key k --delay 1h").await[0]["requestIds"][0].clone();
    assert_eq!(
        admin.json("invoke f one --key k").await,
        [json!({"added": 0, "requestIds": [], "duplicateOf": id})]
    );
    admin.ok("invoke f many --delay 2h").await;
    assert!(admin.ok("queues").await.contains("no worker"));
    assert_eq!(
        admin.json("events count f --up-to 9").await[0]["delayed"],
        json!({"atLeast": 9, "exact": false})
    );
    assert_eq!(admin.json("events list f --limit 400").await.len(), 400);
    assert_eq!(admin.json("events list f --limit 999").await.len(), 451);
    assert!(admin.json("events list f --only running").await.is_empty());

    for (command, cause) in [
        ("invoke f many --key j", "a key names one event, and there are 450"),
        ("invoke f one --key=", "the key is empty"),
        ("invoke f one --delay -1h", "--delay"),
        ("events list f --limit 0", "--limit"),
        ("events cancel f", "<REQUEST_ID>"),
        ("events cancel f 7", "request id `7`"),
        ("events cancel f 7 --key k", "cannot be used with"),
        ("events cancel g --key k", "no queue `g`"),
        ("events run-now f --key j", "no event with the key `j`"),
    ] {
        admin.refused(command, cause).await;
    }
    assert_eq!(admin.json("queues").await[0]["waiting"], 451);
    let [cancelled] = &admin.json("events cancel f --key k").await[..] else { panic!() };
    assert_eq!(
        [&cancelled["requestId"], &cancelled["state"], &cancelled["payload"]],
        [&id, &json!("delayed"), &json!(7)]
    );
    admin
        .refused(&format!("events show f {}", id.as_str().unwrap()), "no event and no dead letter")
        .await;
}

#[tokio::test]
async fn a_running_event_and_its_worker_are_shown() {
    let admin = Admin::sqlite();
    let handler = |_: u32, _: InvocationContext| std::future::pending::<Result<(), BoxError>>();
    let builder = Invoker::builder("f", handler).store(admin.store().await).concurrency(1);
    let worker = builder.timeout(std::time::Duration::from_secs(600)).start().await.unwrap();
    let ids = worker.invoke_all([1, 2]).await.unwrap();
    while worker.stats().await.unwrap().running() == 0 {}
    assert_eq!(column(&admin.json("events list f").await, "state"), ["running", "due"]);
    for command in ["cancel", "run-now"] {
        admin.refused(&format!("events {command} f {}", ids[0]), "is running").await;
    }
    let [listed] = &admin.json("workers").await[..] else { panic!() };
    assert_eq!([&listed["concurrency"], &listed["timeoutSeconds"]], [&json!(1), &json!(600.0)]);
}

#[tokio::test]
async fn a_timer_is_listed() {
    let admin = Admin::sqlite();
    let handler = async |_: TimerContext| Ok::<(), BoxError>(());
    let builder = Timer::builder("yearly", "0 0 0 1 7 *".parse().unwrap(), handler);
    builder.store(admin.store().await).start().await.unwrap().shutdown().await.unwrap();
    let [timer] = &admin.json("timers").await[..] else { panic!() };
    assert!(
        timer["last"].is_null()
            && timer["next"].as_str().unwrap().ends_with("-07-01T00:00:00.000Z")
    );
    assert!(admin.ok("timers").await.contains("-07-01T00:00:00Z  0 0 0 1 7 *"));
}

#[tokio::test]
async fn a_timer_shows_its_last_failure() {
    let admin = Admin::sqlite();
    let handler = async |_: TimerContext| Err::<(), _>("the disk\u{1b}[2J is full");
    let builder = Timer::builder("yearly", "0 0 0 1 7 *".parse().unwrap(), handler);
    let store = admin.store().await;
    let _timer = builder.store(store.clone()).run_on_startup(true).start().await.unwrap();
    while store.timers().await.unwrap()[0].last().is_none() {}
    let [timer] = &admin.json("timers").await[..] else { panic!() };
    assert_eq!(
        (&timer["lastFailure"], &timer["lastError"]),
        (&timer["last"], &json!("the disk\u{1b}[2J is full"))
    );
    let table = admin.ok("timers").await;
    assert!(table.contains("is full") && !table.contains('\u{1b}'), "{table}");
}

#[tokio::test]
async fn cancel_says_when_a_silent_worker_may_still_run_the_event() {
    let admin = Admin::sqlite();
    let ids = admin.store().await.queue("f").invoke_all([1, 2, 3]).await.unwrap();
    // The first is held by a process that sends no heartbeat, and the second was taken from one.
    let silence = "INSERT INTO retry_processes VALUES (1, 0);
        UPDATE retry_queue SET token = 1 << 24 WHERE id = 1;
        UPDATE retry_queue SET lapses = 1, lapsed_token = 2 << 24 WHERE id = 2";
    rusqlite::Connection::open(&admin.location).unwrap().execute_batch(silence).unwrap();
    assert_eq!(column(&admin.json("events list f").await, "mayBeRunning"), [true, true, false]);
    for (id, is_doubtful) in ids.iter().zip([true, true, false]) {
        let answer = admin.ok(&format!("events cancel f {id}")).await;
        assert_eq!(answer.contains("may still be running"), is_doubtful, "{answer}");
    }
}

#[tokio::test]
async fn a_redrive_takes_a_limit_and_a_dry_run() {
    let admin = Admin::sqlite();
    let ids = admin.add_letters("f", &["a", "b", "c", "d"]).await;
    assert_eq!(admin.json(&format!("events show f {}", ids[0])).await[0]["state"], "dead letter");
    admin.refused(&format!("events cancel f {}", ids[0]), "is a dead letter").await;
    admin.refused("dead-letters redrive f --limit 0", "--limit").await;
    assert_eq!(
        admin.ok("dead-letters redrive f --dry-run").await,
        "Would redrive 4 dead letters.\n"
    );
    assert_eq!(
        admin.json("records redrive f --dry-run --limit 3").await,
        [json!({"wouldRedrive": 3})]
    );
    assert_eq!(admin.json("dead-letters redrive f --limit 2").await, [json!({"redriven": 2})]);
    assert_eq!(
        admin.json(&format!("dead-letters purge f -y --id {0} --id {0}", ids[3])).await,
        [json!({"deleted": 1})]
    );
    assert_eq!(column(&admin.json("events list f").await, "payload"), ["a", "b"]);
    assert_eq!(column(&admin.json("dead-letters list f").await, "payload"), ["c"]);
}

/// A command that went through the list would fail at its first letter.
#[tokio::test]
async fn a_letter_that_is_named_is_looked_up() {
    let admin = Admin::sqlite();
    let ids = admin.add_letters("f", &["unreadable", "b", "c"]).await;
    let damage = "UPDATE retry_dead_letters SET details = x'ff' WHERE id = 1";
    rusqlite::Connection::open(&admin.location).unwrap().execute_batch(damage).unwrap();
    admin.refused("dead-letters list f", "failed").await;
    for command in ["show f", "list f --id", "export f --id", "redrive f --id"] {
        assert_eq!(admin.json(&format!("dead-letters {command} {}", ids[1])).await.len(), 1);
    }
    assert_eq!(
        admin.json(&format!("dead-letters purge f -y --id {}", ids[2])).await,
        [json!({"deleted": 1})]
    );
}
