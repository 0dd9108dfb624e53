//! The example runs, and prints what it promises.

use std::process::Command;

#[test]
fn the_third_attempt_succeeds() {
    let lines = [
        "attempt 1: 503",
        "  waiting 500.00ms",
        "attempt 2: 503",
        "  waiting",
        "attempt 3: 200",
        "the server said: hello",
    ];
    let output = Command::new(env!("CARGO_BIN_EXE_http_retry")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let output = String::from_utf8(output.stdout).unwrap();
    let matches = output.lines().zip(lines).all(|(line, start)| line.starts_with(start));
    assert!(matches && output.lines().count() == lines.len(), "{output}");
}
