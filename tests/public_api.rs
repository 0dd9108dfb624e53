//! Each crate's public surface is the list in its `public-api.txt`.
//!
//! After adding to it, run
//! `UPDATE_SNAPSHOTS=yes cargo test --features public-api --test public_api` and read the diff.

use std::path::Path;
use std::process::Command;

#[rustversion::attr(not(stable(1.95)), ignore = "rustdoc's JSON changes with the version of Rust")]
#[test]
fn the_public_surface_is_the_listed_one() {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    for package in ["retry-macros", "retry-runtime", "retry-host"] {
        let name = package.replace('-', "_");
        let mut rustdoc = Command::new(env!("CARGO"));
        rustdoc.args(["rustdoc", "--quiet", "--all-features", "--lib", "--package", package]);
        rustdoc.args(["--", "-Zunstable-options", "--output-format=json"]);
        assert!(rustdoc.env("RUSTC_BOOTSTRAP", "1").status().unwrap().success());

        public_api::Builder::from_rustdoc_json(target.join(format!("doc/{name}.json")))
            .omit_blanket_impls(true)
            .build()
            .unwrap()
            .assert_eq_or_update(format!("{package}/public-api.txt"));
    }
}
