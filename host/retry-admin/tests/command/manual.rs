//! Follows the manual's two walks. Each command of the page is run as it stands, and must print
//! what the page shows.

use crate::admin::Admin;
use retry_host::{BoxError, InvocationContext, InvokeOptions, Invoker};
use retry_runtime::RetryPolicy;
use serde_json::{Value, json};
use std::time::Duration;

const PAGE: &str = include_str!("../../../docs/operating.md");

/// Ids and times differ from run to run, and with them the widths of columns.
fn outline(output: &str) -> Vec<Vec<&str>> {
    let varies = |word: &str| {
        matches!(word.len(), 36 | 37)
            || word.len() == 16 && word.chars().all(|digit| digit.is_ascii_hexdigit())
            || word.ends_with('Z')
            || word.starts_with(char::is_numeric) && word.ends_with(['s', 'm'])
    };
    output
        .lines()
        .map(|line| line.split_whitespace().filter(|word| !varies(word)).collect())
        .collect()
}

/// A section's commands, each with the output that it shows.
fn steps(heading: &str) -> Vec<(&'static str, &'static str)> {
    let walk = PAGE.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let sessions = walk.split("```console").skip(1).map(|rest| rest.split("\n```").next().unwrap());
    let steps = sessions.flat_map(|session| session.split("\n$ retry-admin ").skip(1));
    steps.map(|step| step.split_once('\n').unwrap_or((step, ""))).collect()
}

async fn worker(admin: &Admin, is_mended: bool) -> Invoker<Value> {
    let resize = move |event: Value, _: InvocationContext| async move {
        match event["path"].as_str().and_then(|path| path.rsplit_once('.')) {
            Some((_, "webp")) if !is_mended => Err::<(), BoxError>("unknown format: webp".into()),
            Some(_) => Ok(()),
            None => Err("the path has no extension".into()),
        }
    };
    let builder = Invoker::builder("resize", resize).store(admin.store().await).concurrency(1);
    builder.policy(RetryPolicy::fixed_delay(0, Duration::ZERO)).start().await.unwrap()
}

async fn from_failing_to_redriven(admin: Admin) {
    let mut deployed = worker(&admin, false).await;
    let uploads = ["cat.webp", "dog.png", "fox.webp", "notes"].map(|path| json!({ "path": path }));
    let ids = deployed.invoke_all(uploads).await.unwrap();
    deployed.drained().await.unwrap();

    let steps = steps("When events are failing");
    assert_eq!(steps.len(), 11);
    for (command, shown) in steps {
        let (command, file) = command.split_once(" > ").unwrap_or((command, ""));
        let words = command.split(' ').map(|word| if word.len() == 36 { &ids[0] } else { word });
        let output = admin.run(&words.collect::<Vec<_>>(), b"").await.unwrap();
        if file.is_empty() {
            assert_eq!(outline(&output), outline(shown), "{command}");
        } else {
            let exported = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
            let paths: Vec<Value> =
                exported.map(|letter| letter["payload"]["path"].clone()).collect();
            assert_eq!(paths, ["cat.webp", "fox.webp", "notes"]);
        }
        if command.starts_with("pause") {
            deployed.shutdown().await.unwrap();
            deployed = worker(&admin, true).await;
        } else if command.starts_with("resume") {
            deployed.drained().await.unwrap();
        }
    }
}

async fn where_is_an_event(admin: Admin) {
    let busy =
        async |_: Value, _: InvocationContext| Err::<(), BoxError>("the disk is busy".into());
    let builder = Invoker::builder("resize", busy).store(admin.store().await).concurrency(8);
    let policy = RetryPolicy::fixed_delay(3, Duration::from_secs(600));
    let worker = builder.policy(policy).start().await.unwrap();
    let upload = InvokeOptions::new().key("upload-7");
    worker.invoke_with(json!({ "path": "cat.png" }), upload).await.unwrap();
    let later = InvokeOptions::new().delay(Duration::from_secs(3600));
    let id = worker.invoke_with(json!({ "path": "owl.png" }), later).await.unwrap();
    while worker.count_waiting(1).await.unwrap().retrying().at_least() == 0 {}

    let steps = steps("Where is an event?");
    assert_eq!(steps.len(), 6);
    for (command, shown) in steps {
        let words = command.split(' ').map(|word| if word.len() == 36 { &id } else { word });
        let output = admin.run(&words.collect::<Vec<_>>(), b"").await.unwrap();
        assert_eq!(outline(&output), outline(shown), "{command}");
    }
}

#[tokio::test]
async fn on_sqlite() {
    where_is_an_event(Admin::sqlite()).await;
    from_failing_to_redriven(Admin::sqlite()).await;
}

#[tokio::test]
#[ignore = "needs scripts/with-postgres"]
async fn on_postgres() {
    where_is_an_event(Admin::postgres("admin_events").await).await;
    from_failing_to_redriven(Admin::postgres("admin_manual").await).await;
}
