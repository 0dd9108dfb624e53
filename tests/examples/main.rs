//! Each example runs, and prints what it promises.

mod lambda;

use testkit::example::{command, output};

async fn prints(example: &str, lines: &[&str]) {
    let output = output(&mut command(example)).await;
    let matches = output.lines().zip(lines).all(|(line, start)| line.starts_with(start));
    assert!(matches && output.lines().count() == lines.len(), "{output}");
}

#[tokio::test]
async fn rate_limits() {
    let lines = [
        "GET /limited: 429",
        "  waiting 1s",
        "GET /limited: 200",
        "result: your report",
        "GET /bad: 400",
        "error: HTTP status client error (400 Bad Request)",
    ];
    prints("rate_limits", &lines).await;
}

#[tokio::test]
async fn dead_letter() {
    prints(
        "dead_letter",
        &[
            "shipped 3",
            r#"dead letter "many" (permanent)"#,
            r#"dead letter "500" (retries_exhausted)"#,
        ],
    )
    .await;
}

#[tokio::test]
async fn shutdown() {
    prints(
        "shutdown",
        &["shutting down", "the call that was waiting: Err", "the call that was running: Ok"],
    )
    .await;
}

#[tokio::test]
async fn retry_storm() {
    prints(
        "retry_storm",
        &["without a budget the server saw 500 ", "with a budget the server saw 120 "],
    )
    .await;
}

#[tokio::test]
async fn function_json() {
    prints(
        "function_json",
        &[
            "exponential backoff from 00:00:00.1 to 00:00:10, 5 retries",
            "succeeded after 2 retries",
        ],
    )
    .await;
}

#[tokio::test]
async fn function_json_reads_the_path_given() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let document = "{retry: {strategy: 'fixedDelay', maxRetryCount: 1, delayInterval: '1ms'}}";
    std::fs::write(&file, document).unwrap();
    let output = output(command("function_json").arg(file.path())).await;
    assert_eq!(output.lines().last(), Some("gave up: not yet"), "{output}");
}

#[tokio::test]
async fn the_plot_in_the_docs_is_current() {
    let drawn = output(&mut command("delay_curves")).await;
    assert!(
        drawn.lines().eq(include_str!("../../docs/delays.svg").lines()),
        "run `cargo run --example delay_curves > docs/delays.svg`"
    );
}

#[tokio::test]
async fn the_simulation_in_the_docs_is_current_and_shows_both_effects() {
    let plot = tempfile::NamedTempFile::new().unwrap();
    let tables = output(command("simulation").arg(plot.path())).await;
    let page = include_str!("../../docs/breaker.md");
    assert!(tables.split("\n\n").all(|table| page.contains(table)), "{tables}");
    assert!(
        std::fs::read_to_string(plot)
            .unwrap()
            .lines()
            .eq(include_str!("../../docs/simulation.svg").lines()),
        "run `cargo run --example simulation -- docs/simulation.svg`"
    );

    let figure = |row: &str, column: usize| -> f64 {
        let line = tables.lines().find(|line| line.starts_with(&format!("| {row} |"))).unwrap();
        line.split('|').nth(column + 1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    for (row, column) in
        [("with a budget", 1), ("with a budget", 2), ("with a breaker", 1), ("with a breaker", 2)]
    {
        assert!(2.0 * figure(row, column) < figure("plain retries", column), "{tables}");
    }
    assert!(5.0 * figure("with a hedge", 2) < figure("without a hedge", 2), "{tables}");
}

#[tokio::test]
async fn learn_the_rate() {
    let lines = ["plain retries: ", "with a limiter: ", "the limiter is at "];
    prints("learn_the_rate", &lines).await;
}

#[test]
fn the_guide_shows_the_shop_and_its_test_word_for_word() {
    let page = include_str!("../../docs/guide.md");
    assert!(page.contains(include_str!("../../examples/shop/src/lib.rs")));
    assert!(page.contains(include_str!("../../examples/shop/tests/orders.rs")));
}
