//! What the attribute adds to a build, beside backon-macros: `cargo bench --bench build_time`.
//!
//! Writes four small crates under `target/`, and times cargo on them. Times vary on a shared
//! machine, so it also counts the compiler's instructions, which needs valgrind.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

const FUNCTIONS: usize = 500;
const COUNTED_FUNCTIONS: usize = 100;

/// Parameters, and a body that uses them. backon-macros cannot retry with an owned argument.
const SHAPES: [(&str, &str); 2] = [
    ("id: u64", "let value = step(id).await?; Ok(value + 1)"),
    (
        "id: u64, name: &str, tags: &[u8]",
        "let value = step(id).await?; Ok(value + (name.len() + tags.len()) as u64)",
    ),
];

const PROFILE: &str = "use retry_runtime::{RetryPolicy, RetryProfile};
    static PROFILE: RetryProfile = RetryProfile::new(\"a\", RetryPolicy::lambda());";

const COLUMNS: &str =
    "bare | a plain attribute | with a profile | backon-macros |\n|---|--:|--:|--:|--:|";

struct Subject {
    name: &'static str,
    attribute: &'static str,
    /// What the attribute refers to.
    items: &'static str,
    folder: PathBuf,
}

impl Subject {
    fn new(name: &'static str, attribute: &'static str, dependencies: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("build_time").join(name);
        fs::create_dir_all(folder.join("src")).unwrap();
        let manifest = format!(
            "[package]\nname = 'subject'\nedition = '2024'\n[workspace]\n[dependencies]\n\
             tokio = {{ version = '1', features = ['macros', 'rt', 'time'] }}\n{dependencies}"
        );
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        Self { name, attribute, items: "", folder }
    }

    fn write(&self, functions: usize, (parameters, body): (&str, &str)) {
        let mut source =
            String::from("async fn step(id: u64) -> std::io::Result<u64> { Ok(id) }\n")
                + self.items;
        for index in 0..functions {
            let attribute = self.attribute;
            writeln!(source, "{attribute}\npub async fn handler{index}({parameters}) -> std::io::Result<u64> {{ {body} }}").unwrap();
        }
        fs::write(self.folder.join("src/lib.rs"), source).unwrap();
    }

    fn command(&self, command: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([command, "--quiet"]).current_dir(&self.folder);
        cargo.env("CARGO_INCREMENTAL", "0").env_remove("CARGO_TARGET_DIR");
        cargo
    }

    fn cargo(&self, command: &str) -> f64 {
        let mut cargo = self.command(command);
        let start = Instant::now();
        assert!(cargo.status().unwrap().success(), "{} does not build", self.name);
        start.elapsed().as_secs_f64()
    }

    fn cold_build(&self) -> f64 {
        self.write(1, SHAPES[0]);
        self.cargo("fetch");
        self.cargo("clean");
        self.cargo("build")
    }

    fn check(&self, shape: (&str, &str)) -> f64 {
        self.write(FUNCTIONS, shape);
        self.cargo("check")
    }

    /// The billions of instructions in which rustc checks the crate.
    fn instructions(&self, shape: (&str, &str)) -> f64 {
        self.write(COUNTED_FUNCTIONS, shape);
        let (counts, wrapper) = (self.folder.join("counts"), self.folder.join("count"));
        let script = format!(
            "#!/bin/sh\nexec valgrind -q --tool=cachegrind --trace-children=yes \
             --cachegrind-out-file='{}' \"$@\"\n",
            counts.display()
        );
        fs::write(&wrapper, script).unwrap();
        assert!(Command::new("chmod").arg("+x").arg(&wrapper).status().unwrap().success());
        let mut cargo = self.command("check");
        cargo.env("RUSTC_WORKSPACE_WRAPPER", wrapper);
        assert!(cargo.status().unwrap().success(), "install valgrind to count instructions");
        let counts = fs::read_to_string(counts).unwrap();
        let total = counts.lines().find_map(|line| line.strip_prefix("summary: ")).unwrap();
        total.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9
    }
}

/// The least time of each subject. They take turns, so that a busy moment hits them alike.
fn row(label: &str, subjects: &[Subject; 4], rounds: usize, measure: impl Fn(&Subject) -> f64) {
    let mut least = [f64::INFINITY; 4];
    for _ in 0..rounds {
        for (least, subject) in least.iter_mut().zip(subjects) {
            *least = least.min(measure(subject));
        }
    }
    println!("| {label} | {} |", least.map(|least| format!("{least:.2}")).join(" | "));
}

fn main() {
    let ours = format!("retry-runtime.path = '{}/retry-runtime'", env!("CARGO_MANIFEST_DIR"));
    let subjects = [
        Subject::new("bare", "", ""),
        Subject::new(
            "ours",
            r#"#[retry_runtime::exponential_backoff_retry(5, "00:00:04", "00:15:00")]"#,
            &ours,
        ),
        Subject {
            items: PROFILE,
            ..Subject::new("profile", "#[retry_runtime::retry(profile = PROFILE)]", &ours)
        },
        Subject::new("backon", "#[backon_macros::backon]", "backon = '1'\nbackon-macros = '1'"),
    ];
    println!("| seconds | {COLUMNS}");
    row("cold build, one function", &subjects, 3, Subject::cold_build);
    for shape in SHAPES {
        row(
            &format!("`cargo check`, {FUNCTIONS} of `async fn({})`", shape.0),
            &subjects,
            7,
            |subject| subject.check(shape),
        );
    }
    println!("\n| billions of instructions | {COLUMNS}");
    for shape in SHAPES {
        let label = format!("`cargo check`, {COUNTED_FUNCTIONS} of `async fn({})`", shape.0);
        row(&label, &subjects, 1, |subject| subject.instructions(shape));
    }
}
