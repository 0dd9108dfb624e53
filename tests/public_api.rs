//! Each crate's public surface is the list in its `public-api.txt`.
//!
//! After adding to it, run
//! `UPDATE_SNAPSHOTS=yes cargo test --features public-api --test public_api` and read the diff.

use std::process::Command;

fn check(workspace: &str, selection: &[&str], packages: [&str; 3]) {
    // Cargo does not know of the JSON, and would skip a crate whose HTML is there.
    let clean = ["clean", "--quiet", "--doc", "--target-dir", "target"];
    assert!(
        Command::new(env!("CARGO")).args(clean).current_dir(workspace).status().unwrap().success()
    );
    let mut doc = Command::new(env!("CARGO"));
    doc.args(["doc", "--quiet", "--no-deps", "--lib", "--all-features", "--target-dir", "target"]);
    doc.env("RUSTDOC", concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/rustdoc-json"));
    let setting = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/no-librdkafka"))
        .output()
        .unwrap()
        .stdout;
    doc.args(["--config", str::from_utf8(&setting).unwrap().trim()]);
    assert!(doc.args(selection).current_dir(workspace).status().unwrap().success());
    for package in packages {
        let json = format!("{workspace}/target/doc/{}.json", package.replace('-', "_"));
        public_api::Builder::from_rustdoc_json(json)
            .omit_blanket_impls(true)
            .build()
            .unwrap()
            .assert_eq_or_update(format!("{workspace}/{package}/public-api.txt"));
    }
}

#[rustversion::attr(not(stable(1.95)), ignore = "rustdoc's JSON changes with the version of Rust")]
#[test]
fn the_public_surface_is_the_listed_one() {
    let packages = ["retry-macros", "retry-runtime", "retry-host"];
    check(".", &packages.map(|package| ["-p", package]).concat(), packages);
    check("connectors", &["--workspace"], ["retry-aws", "retry-azure", "retry-rabbitmq"]);
}
