//! Whatever an attribute's arguments are, the function is emitted.

#![no_main]

/// A macro crate exports only macros, so its modules are compiled in here.
#[path = "../../retry-macros/src"]
mod macros {
    pub mod expand;
    pub mod model;
    pub mod parse;
    pub mod tokens;
    pub mod words;
}

use macros::model::attribute::Strategy;
use macros::*;

const FUNCTIONS: [&str; 2] = [
    "async fn f(self, mut a: A, b: &mut B) -> R { the_body(self, a, b) }",
    "fn f<T>(&self, a: u8) -> R { the_body(self, a) }",
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(arguments) = text.parse() else { return };
    for strategy in [Strategy::Fixed, Strategy::Exponential, Strategy::Policy] {
        for function in FUNCTIONS {
            let expansion = expand::attribute(strategy, &arguments, &function.parse().unwrap());
            assert!(expansion.to_string().contains("the_body"));
        }
    }
});
