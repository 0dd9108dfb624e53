//! The command line. clap turns the doc comments in this file into the text of `--help`.

use clap::{Args, Parser, Subcommand, ValueEnum};
use retry_host::EventRef;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

pub const STORE_VARIABLE: &str = "RETRY_STORE";

/// Operates the queues of retry-host
#[derive(Parser)]
#[command(version)]
pub struct Arguments {
    /// A SQLite file or a PostgreSQL URL
    #[arg(long, global = true, env = STORE_VARIABLE, hide_env_values = true)]
    pub store: Option<OsString>,
    /// Print JSON, one object on each line
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// List the queues with their stats
    Queues {
        /// Only this queue
        queue: Option<String>,
    },
    /// Add events from a file or standard input: all of them, or none
    Invoke(Invoke),
    /// Work on the events that wait or run
    #[command(subcommand)]
    Events(EventAction),
    /// List the living workers with their settings
    Workers {
        /// Only this queue's
        queue: Option<String>,
    },
    /// List the timers with their last and next runs
    Timers,
    /// Work on the events that failed for good
    #[command(subcommand, mut_subcommands = hiding(&["destination"]))]
    DeadLetters(Action),
    /// Work on the records that a destination has not taken
    #[command(subcommand, mut_subcommands = hiding(&["error", "older_than"]))]
    Records(Action),
    /// Stop all workers from claiming a queue's events
    Pause { queue: String },
    /// End a pause
    Resume { queue: String },
    /// Bring the tables up to date for this release
    Migrate {
        /// Create the file and the tables if there are none
        #[arg(long)]
        create: bool,
    },
}

#[derive(Args)]
pub struct Invoke {
    pub queue: String,
    /// JSON, one event on each line. Without it, or with -, standard input
    pub file: Option<PathBuf>,
    /// What an array at the top level of the input stands for
    #[arg(long)]
    pub array: Option<ArrayMeans>,
    /// Allow a queue that the store does not know yet
    #[arg(long)]
    pub create: bool,
    /// Add nothing if the queue would hold more events than this
    #[arg(long, default_value_t = 1_000_000)]
    pub capacity: u64,
    /// Add nothing while an event with this key waits or runs. The input must be one event
    #[arg(long)]
    pub key: Option<String>,
    /// Hold the events back for this long, as in 90m or 14d
    #[arg(long, value_name = "INTERVAL", value_parser = interval, allow_hyphen_values = true)]
    pub delay: Option<Duration>,
}

#[derive(Subcommand)]
pub enum EventAction {
    /// List the running events, and then the waiting ones in the order in which they will run
    List {
        queue: String,
        /// List only these
        #[arg(long)]
        only: Option<Listing>,
        /// The most to list
        #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
        limit: u64,
    },
    /// Count the due, delayed and retrying events
    Count {
        queue: String,
        /// Where each count stops
        #[arg(long, value_name = "NUMBER", default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..))]
        up_to: u64,
    },
    /// Show where one event is, and all that is known of it
    Show(EventName),
    /// Delete a waiting event for good
    Cancel(EventName),
    /// End a waiting event's delay or its wait for a retry, and put it first
    RunNow(EventName),
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Listing {
    Running,
    Waiting,
}

#[derive(Args)]
pub struct EventName {
    pub queue: String,
    #[arg(required_unless_present = "key")]
    pub request_id: Option<String>,
    /// The event's key, in place of its request id
    #[arg(long, conflicts_with = "request_id")]
    pub key: Option<String>,
}

impl EventName {
    pub fn reference(&self) -> EventRef<'_> {
        let by_id = EventRef::Id(self.request_id.as_deref().unwrap_or_default().trim());
        self.key.as_deref().map_or(by_id, EventRef::Key)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ArrayMeans {
    /// Each element is an event
    Events,
    /// The array is one event
    Event,
}

#[derive(Subcommand)]
pub enum Action {
    /// List the oldest
    List {
        #[command(flatten)]
        selection: Selection,
        /// The most to list
        #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
        limit: u64,
    },
    /// Show one in full
    Show { queue: String, request_id: String },
    /// Write them to standard output as JSON Lines
    Export(Selection),
    /// Run dead letters again as new events, or send records at once
    Redrive {
        #[command(flatten)]
        selection: Selection,
        /// The most to redrive, oldest first
        #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
        limit: Option<u64>,
        /// Say how many would be redriven, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Delete them for good
    Purge {
        #[command(flatten)]
        selection: Selection,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

/// A queue, and conditions that must all hold.
#[derive(Args, Default)]
pub struct Selection {
    pub queue: String,
    /// Only this request id. It can be repeated
    #[arg(long = "id", value_name = "REQUEST_ID")]
    pub ids: Vec<String>,
    /// Only dead letters whose error has this text
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub error: Option<String>,
    /// Only dead letters that failed longer ago than this, as in 90m or 14d
    #[arg(long, value_name = "INTERVAL", value_parser = interval)]
    pub older_than: Option<Duration>,
    /// Only records for this destination
    #[arg(long, value_parser = ["on_success", "on_failure"])]
    pub destination: Option<String>,
}

/// Leaves the other list's options out of an action's help. They still parse, so that the refusal
/// can say what they are for.
fn hiding(options: &'static [&str]) -> impl Fn(clap::Command) -> clap::Command {
    |action| {
        action.mut_args(|option| {
            let is_hidden = options.contains(&option.get_id().as_str());
            option.hide(is_hidden)
        })
    }
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    retry_runtime::parse_interval(text)
        .map_err(|_| "write a number with a unit, as in 90m or 14d, of at most 365d")
}
