//! Whatever a macro's arguments are, it does not panic, and an attribute emits its item.

#![no_main]

/// A macro crate exports only macros, so its modules are compiled in here.
#[path = "../../../retry-macros/src"]
mod macros {
    pub mod expand;
    pub mod model;
    pub mod parse;
    pub mod tokens;
    pub mod words;
}

use macros::model::attribute::Strategy;
use macros::*;
use proc_macro2::TokenStream;
use quote::quote;

const ITEMS: [&str; 5] = [
    "fn f<'a>(a: &'a str) -> Status<Box<dyn Error + 'a>> { the_body(a) }",
    "fn f(mut a: u8) -> impl Future<Output = R> { let mut b = 0; async move { the_body(a, b) } }",
    "async fn f(self, mut a: A, b: &mut B) -> R { the_body(self, a, b) }",
    "fn f<T>(&self, a: u8) -> R { the_body(self, a) }",
    "impl<T> S<T> { async fn f(&self, a: u8) -> R { the_body(a) } #[no_retry] async fn g() {} }",
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(arguments) = text.parse::<TokenStream>() else { return };
    let check = |expansion: TokenStream| assert!(expansion.to_string().contains("the_body"));
    for item in ITEMS.map(|item| item.parse().unwrap()) {
        for strategy in [Strategy::Fixed, Strategy::Exponential, Strategy::Policy] {
            check(expand::attribute(strategy, &arguments, &item));
        }
        check(expand::inherit(quote!(RETRY, Fixed, #arguments), &item));
        check(expand::no_retry(&arguments, &item));
    }
    // The text as an item, in place of the arguments.
    assert!(!expand::attribute(Strategy::Fixed, &quote!(1, "1s"), &arguments).is_empty());
    for block in [quote!(), quote!(, async move { the_body() }), quote!(, -> R<_> { the_body() })] {
        let input = quote!(#arguments #block);
        assert!(!expand::retrying(input).is_empty());
    }
});
