//! The last stage: writes the code. Each macro starts here, and `template` has the loop.

mod attempt;
mod call;
mod decision;
mod ending;
mod expression;
mod failed;
mod function;
mod plan;
mod restore;
mod template;
mod warnings;

use crate::model::attribute::Strategy;
use crate::parse;
use plan::Constants;
use proc_macro2::TokenStream;
use syn::Error;

pub(crate) fn attribute(
    strategy: Strategy,
    arguments: &TokenStream,
    item: &TokenStream,
) -> TokenStream {
    let rewritten = syn::parse2(item.clone()).and_then(|function| {
        let attribute = parse::attribute::parse(strategy, arguments.clone())?;
        function::rewrite(&attribute, function, &mut Constants::default())
    });
    rewritten.unwrap_or_else(|error| failed::function_with_error(&error, arguments, item))
}

pub(crate) fn retrying(input: TokenStream) -> TokenStream {
    expression::rewrite(input).unwrap_or_else(Error::into_compile_error)
}
