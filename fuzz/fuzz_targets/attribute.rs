//! Whatever an attribute's arguments are, the function is emitted.

#![no_main]

/// A macro crate exports only macros, so its modules are compiled in here.
#[path = "../../retry-macros/src"]
mod macros {
    pub mod arguments;
    pub mod attempts;
    pub mod attribute;
    pub mod bindings;
    pub mod expand;
    pub mod fallback;
    pub mod function;
    pub mod hooks;
    pub mod instrument;
    pub mod policy;
    pub mod restore;
    pub mod result;
    pub mod runtime;
    pub mod scan;
    pub mod shape;
    pub mod suggest;
}

use macros::attribute::Strategy;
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
