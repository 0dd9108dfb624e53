//! Runs the workspace's examples as real processes.

use std::env;
use std::process::Stdio;
use tokio::process::Command;

/// The command of an example that `cargo test` has built. It is killed when dropped.
///
/// # Panics
///
/// If the example is not built.
#[must_use]
pub fn command(name: &str) -> Command {
    let test = env::current_exe().unwrap();
    let profile = test.ancestors().nth(2).unwrap();
    let path = profile.join("examples").join(name).with_extension(env::consts::EXE_EXTENSION);
    assert!(path.exists(), "`--test` builds no examples: run `cargo build --examples` first");
    let mut command = Command::new(path);
    command.kill_on_drop(true).stdout(Stdio::piped());
    command
}

/// What the command prints.
///
/// # Panics
///
/// If it fails.
pub async fn output(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
