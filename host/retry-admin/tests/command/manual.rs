//! Follows the manual from "events are failing" to "fixed and redriven". Each command of the page
//! is run as it stands, and must print what the page shows.

use crate::admin::Admin;
use retry_host::{BoxError, InvocationContext, Invoker};
use retry_runtime::RetryPolicy;
use serde_json::{Value, json};
use std::time::Duration;

const PAGE: &str = include_str!("../../../docs/operating.md");

/// Ids and times differ from run to run, and with them the widths of columns.
fn outline(output: &str) -> Vec<Vec<&str>> {
    let varies = |word: &str| {
        word.len() == 36
            || word.ends_with('Z')
            || word.starts_with(char::is_numeric) && word.ends_with(['s', 'm'])
    };
    output
        .lines()
        .map(|line| line.split_whitespace().filter(|word| !varies(word)).collect())
        .collect()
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

    let walk = PAGE.split("\n## ").find(|section| section.starts_with("When events are failing"));
    let sessions =
        walk.unwrap().split("```console").skip(1).map(|rest| rest.split("\n```").next().unwrap());
    let steps: Vec<&str> =
        sessions.flat_map(|session| session.split("\n$ retry-admin ").skip(1)).collect();
    assert_eq!(steps.len(), 10);
    for step in steps {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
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

#[tokio::test]
async fn on_sqlite() {
    from_failing_to_redriven(Admin::sqlite()).await;
}

#[tokio::test]
#[ignore = "needs scripts/with-postgres"]
async fn on_postgres() {
    from_failing_to_redriven(Admin::postgres("admin_manual").await).await;
}
