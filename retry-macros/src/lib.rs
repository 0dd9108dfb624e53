//! The macros of [`retry-runtime`](https://docs.rs/retry-runtime). Depend on that crate: it
//! re-exports and documents them, and the generated code calls into it.

mod arguments;
mod attempts;
mod attribute;
mod bindings;
mod derive;
mod expand;
mod fallback;
mod function;
mod hooks;
mod instrument;
mod policy;
mod restore;
mod result;
mod runtime;
mod scan;
mod shape;
mod suggest;
#[cfg(test)]
mod tests;

use attribute::Strategy;
use proc_macro::TokenStream;

/// Defined in `retry-macros`.
#[proc_macro_attribute]
pub fn fixed_delay_retry(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(Strategy::Fixed, &arguments.into(), &item.into()).into()
}

/// Defined in `retry-macros`.
#[proc_macro_attribute]
pub fn exponential_backoff_retry(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(Strategy::Exponential, &arguments.into(), &item.into()).into()
}

/// Defined in `retry-macros`.
#[proc_macro_attribute]
pub fn retry(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(Strategy::Policy, &arguments.into(), &item.into()).into()
}

/// Defined in `retry-macros`.
#[proc_macro_derive(Classify, attributes(classify))]
pub fn derive_classify(item: TokenStream) -> TokenStream {
    derive::classify(&syn::parse_macro_input!(item)).into()
}
