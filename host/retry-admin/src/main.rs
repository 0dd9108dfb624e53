//! Operates the queues in a SQLite file or a PostgreSQL database.

mod arguments;
mod commands;
mod input;
mod location;
mod output;
mod text;

use arguments::Arguments;
use clap::Parser;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(help) if !help.use_stderr() => help.exit(),
        Err(mistake) => {
            let message = location::without_secrets(&mistake.to_string());
            complain(&message.lines().map(text::harmless).collect::<Vec<String>>().join("\n"));
            return ExitCode::from(2);
        }
    };
    let Err(error) = commands::run(arguments).await else { return ExitCode::SUCCESS };
    // A closed pipe is not a failure. It happens when the output goes to `head`, for example.
    if error.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let message = location::without_secrets(&error.to_string());
    complain(&format!("error: {}", text::harmless(&message)));
    ExitCode::FAILURE
}

fn complain(message: &str) {
    let _ = writeln!(std::io::stderr(), "{message}");
}
