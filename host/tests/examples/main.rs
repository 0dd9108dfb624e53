//! Each example runs, and prints what it promises.

use hostkit::database::Database;
use std::collections::BTreeSet;
use testkit::example::{command, output};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

#[cfg(feature = "kafka")]
async fn prints(example: &str, lines: &[&str]) {
    let output = output(&mut command(example)).await;
    let matches = output.lines().zip(lines).all(|(line, start)| line.starts_with(start));
    assert!(matches && output.lines().count() == lines.len(), "{output}");
}

/// Kills the example once it has printed a line with `last`, and returns all that it printed.
async fn killed_after(command: &mut Command, last: &str) -> String {
    let mut child = command.spawn().unwrap();
    let (mut lines, mut text) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    while lines.read_line(&mut text).await.unwrap() > 0 {
        if text.contains(last) {
            child.start_kill().unwrap();
        }
    }
    assert!(!child.wait().await.unwrap().success(), "it ended by itself");
    text
}

#[tokio::test]
async fn durable_queue_survives_a_kill() {
    let database = Database::sqlite();
    let before =
        killed_after(command("durable_queue").args([&database.location, "15"]), "queued 15").await;
    let all = before + &output(command("durable_queue").arg(&database.location)).await;
    let resized = all
        .lines()
        .filter_map(|line| line.strip_prefix("resized image ")?.split(' ').next()?.parse().ok());
    assert_eq!(
        resized.collect::<BTreeSet<u32>>(),
        (1..=15).filter(|image| image % 7 != 0).collect()
    );
    assert_eq!(all.lines().filter(|line| line.starts_with("dead letter")).count(), 2, "{all}");
}

#[tokio::test]
#[ignore = "it waits out the attribute's two real delays of 10 s"]
async fn timer() {
    let text = killed_after(command("timer").arg("* * * * * *"), "succeeds").await;
    let ends =
        ["(UTC)", "fails at retry_count 0", "fails at retry_count 1", "succeeds at retry_count 2"];
    assert!(
        text.lines().zip(ends).filter(|(line, end)| line.ends_with(end)).count() == 4,
        "{text}"
    );
}

#[cfg(feature = "kafka")]
#[tokio::test]
async fn kafka() {
    prints(
        "kafka",
        &["shipped 3 after 0", "shipped 500 after 2", r#"dead letter: {"version":"1.0""#],
    )
    .await;
}
