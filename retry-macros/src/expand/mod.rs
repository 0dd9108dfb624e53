//! The stages of an attribute, in order.

mod attempts;
mod failed;
mod hooks;
mod plan;
mod restore;

use crate::expand::attempts::Attempts;
use crate::expand::hooks::Hooks;
use crate::expand::plan::Plan;
use crate::model::attribute::Strategy;
use crate::model::bindings::{ASYNC_TRAIT_SELF, Bindings, Kind, RENAMED_SELF};
use crate::model::instrument;
use crate::model::shape::Shape;
use crate::parse;
use crate::parse::function::{Function, group};
use crate::tokens::{Runtime, code};
use crate::words::{Words, rename_self};
use proc_macro2::{Delimiter, TokenStream};
use quote::ToTokens;
use syn::Result;

pub(crate) fn attribute(
    strategy: Strategy,
    arguments: &TokenStream,
    item: &TokenStream,
) -> TokenStream {
    rewrite(strategy, arguments, item)
        .unwrap_or_else(|error| failed::item_with_error(&error, arguments, item))
}

fn rewrite(strategy: Strategy, arguments: &TokenStream, item: &TokenStream) -> Result<TokenStream> {
    let mut function: Function = syn::parse2(item.clone())?;
    let attribute = parse::attribute::parse(strategy, arguments.clone())?;
    let options = &attribute.options;
    let runtime = Runtime(options.krate.as_ref());
    let (mut shape, mut body) = Shape::of(&function)?;
    if !shape.is_async() {
        attribute.check_blocking()?;
    }
    let mut plan = Plan::new(&attribute, &function.signature, runtime)?;
    let mut statements = body.block.stream();
    let keeps_in_span = !options.keep.is_empty() && instrument::is_instrumented(statements.clone());
    if keeps_in_span {
        statements = instrument::hoist_kept(statements, &options.keep, &mut function.signature)?;
    }
    let words = Words::of(body.block.stream());
    let bindings = Bindings::take(&mut function.signature, &mut shape, &words, options)?;

    let mut receiver = None;
    if let Shape::AsyncTrait(_) = shape {
        receiver = Some(ASYNC_TRAIT_SELF);
        plan.settings = rename_self(plan.settings, ASYNC_TRAIT_SELF);
    } else if let Some(binding) = bindings.renamed_self() {
        receiver = (binding.kind == Kind::Owned).then_some(RENAMED_SELF);
        statements = rename_self(statements, RENAMED_SELF);
    }
    if keeps_in_span {
        statements = instrument::borrow_kept(statements, &bindings);
    }
    // The empty statement stops `unused_braces` from firing on a one-line body.
    body.block = group(Delimiter::Brace, body.block.span(), code!(; #statements));

    let hooks = Hooks { options, runtime, receiver, is_async: shape.is_async(), body: &body };
    let attempts = Attempts { plan: &plan, bindings: &bindings, hooks };
    function.statements = shape.assemble(&plan.settings, &attempts.code());
    Ok(function.into_token_stream())
}
