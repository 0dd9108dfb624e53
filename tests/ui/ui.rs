//! Each mistake gives one error, at the offending token.
//!
//! After a change to a message, run `TRYBUILD=overwrite cargo test --test ui` and read the diff.

#[test]
fn errors_from_the_macros() {
    trybuild::TestCases::new().compile_fail("macro/*.rs");
}

#[rustversion::attr(not(stable(1.95)), ignore = "the snapshots hold the wording of rustc 1.95")]
#[test]
fn errors_that_rustc_words() {
    trybuild::TestCases::new().compile_fail("rustc/*.rs");
}
