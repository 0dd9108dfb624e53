//! `classify::sqlx` on failures that real databases cause, and the recipe for a transaction.
//!
//! The tests on PostgreSQL are ignored without a server: `scripts/with-postgres cargo test -p retry-sql-tests -- --include-ignored`.

mod mysql;
mod postgres;
mod proxy;
mod recipe;
mod sqlite;
mod transfers;

use retry_runtime::{ErrorClass, classify};

/// The class of a result that must be an error.
#[track_caller]
fn class<T>(result: sqlx::Result<T>) -> ErrorClass {
    let error = result.err().expect("it has succeeded");
    println!("{error:?}");
    classify::sqlx(&error)
}

#[test]
fn the_manual_shows_the_recipe_word_for_word() {
    let block = format!("```rust\n{}```", include_str!("recipe.rs"));
    assert!(include_str!("../../docs/databases.md").contains(&block));
}
