//! The macros of [`retry-runtime`](https://docs.rs/retry-runtime). Depend on that crate: it
//! re-exports and documents them, and the generated code calls into it.

mod derive;
mod expand;
mod model;
mod parse;
#[cfg(test)]
mod refusals;
#[cfg(test)]
mod snapshots;
#[cfg(test)]
mod tests;
mod tokens;
mod words;

use model::attribute::Strategy;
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
#[proc_macro]
pub fn retrying(input: TokenStream) -> TokenStream {
    expand::retrying(input.into()).into()
}

/// Defined in `retry-macros`.
#[proc_macro_attribute]
pub fn no_retry(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand::no_retry(&arguments.into(), &item.into()).into()
}

/// The mark that an attribute on an `impl` block leaves on each method.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn inherit(mark: TokenStream, item: TokenStream) -> TokenStream {
    expand::inherit(mark.into(), &item.into()).into()
}

/// Defined in `retry-macros`.
#[proc_macro_derive(Classify, attributes(classify))]
pub fn derive_classify(item: TokenStream) -> TokenStream {
    derive::classify(&syn::parse_macro_input!(item)).into()
}
