//! The last stage: writes the code. Each macro starts here, and `template` has the loop.

mod block;
mod call;
mod checks;
mod expression;
mod function;
mod hooks;
mod mockall;
mod no_retry;
mod plan;
mod restore;
mod shared;
mod template;
mod trial;
mod values;
mod with_error;

use crate::model::attribute::Strategy;
use crate::parse;
use crate::parse::block::Block;
use crate::parse::function::Function;
use block::Mark;
use plan::Constants;
use proc_macro2::TokenStream;
use syn::Error;

pub(crate) fn attribute(
    strategy: Strategy,
    arguments: &TokenStream,
    item: &TokenStream,
) -> TokenStream {
    if let Some(refusal) = mockall::copy(item) {
        return refusal;
    }
    let function = Function::read(item);
    if function.is_err()
        && let Some(block) = Block::read(item)
    {
        return block
            .and_then(|block| block::rewrite(strategy, arguments, block))
            .unwrap_or_else(|error| with_error::block(&error, arguments, item));
    }
    let rewritten = function.and_then(|function| {
        let attribute = parse::attribute::parse(strategy, arguments.clone())?;
        let mut constants = Constants::in_block(Mark::on(&function).map(|mark| mark.prefix));
        function::rewrite(&attribute, block::unmarked(function), &mut constants)
    });
    rewritten.unwrap_or_else(|error| with_error::function(&error, arguments, item))
}

pub(crate) fn inherit(mark: TokenStream, item: &TokenStream) -> TokenStream {
    match Mark::read(mark) {
        Ok(mark) => mark
            .apply(item, false)
            .unwrap_or_else(|error| with_error::function(&error, &mark.arguments, item)),
        Err(error) => with_error::function(&error, &TokenStream::new(), item),
    }
}

pub(crate) fn no_retry(arguments: &TokenStream, item: &TokenStream) -> TokenStream {
    no_retry::rewrite(arguments, item)
}

pub(crate) fn retrying(input: TokenStream) -> TokenStream {
    expression::rewrite(input).unwrap_or_else(Error::into_compile_error)
}
