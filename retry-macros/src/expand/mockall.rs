//! mockall's `#[automock]` copies each attribute of an `impl` block and of its methods to fields,
//! modules and statements, where no retry attribute can stand. This gives one error for all the copies.

use crate::expand::block::is_named;
use crate::parse::block::Block;
use crate::tokens::code;
use proc_macro2::{Span, TokenStream};
use syn::Error;

/// Refuses an item to which `#[automock]` has copied the attribute. rustc shows equal errors once.
pub(crate) fn copy(item: &TokenStream) -> Option<TokenStream> {
    // What mockall writes has the span of its attribute.
    let origin = item.clone().into_iter().last()?.span().source_text()?;
    if !origin.trim_end_matches(']').ends_with("automock") {
        return None;
    }
    // Only an expression can take the place of a block.
    let error = (item.clone().into_iter().count() > 1).then(error);
    Some(code!(#error #item))
}

/// Refuses a block that has `#[automock]` below the retry attribute.
pub(crate) fn below(block: &mut Block) -> Option<TokenStream> {
    block.empty.attrs.iter().find(|written| is_named(written, "automock"))?;
    for method in block.functions() {
        let ours = ["no_retry", "retry", "fixed_delay_retry", "exponential_backoff_retry"];
        method.attributes.retain(|written| !ours.iter().any(|name| is_named(written, name)));
    }
    let error = error();
    Some(code!(#error #block))
}

fn error() -> TokenStream {
    let message = "`#[automock]` copies this attribute to places where it cannot stand; mock a trait and retry its `impl`, or write `retrying!(..)` in the method's body";
    Error::new(Span::call_site(), message).into_compile_error()
}
