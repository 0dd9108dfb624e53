//! The stages of an attribute, in order.

mod attempts;
mod failed;
mod hooks;
mod plan;
mod restore;

use crate::expand::attempts::Attempts;
use crate::expand::hooks::Hooks;
use crate::expand::plan::Policy;
use crate::model::attribute::{Options, Strategy};
use crate::model::bindings::{ASYNC_TRAIT_SELF, Bindings, Kind, RENAMED_SELF};
use crate::model::instrument;
use crate::model::shape::Shape;
use crate::parse;
use crate::parse::function::{Function, group};
use crate::tokens::{Runtime, at, code};
use crate::words::{Words, rename_self};
use proc_macro2::{Delimiter, TokenStream};
use quote::ToTokens;
use syn::{Error, Expr, Result};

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
        refuse_async_options(options)?;
    }
    let mut policy = Policy::new(&attribute, &function.signature, runtime)?;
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
        policy.settings = rename_self(policy.settings, ASYNC_TRAIT_SELF);
    } else if let Some(binding) = bindings.renamed_self() {
        receiver = (binding.kind == Kind::Owned).then_some(RENAMED_SELF);
        statements = rename_self(statements, RENAMED_SELF);
    }
    if keeps_in_span {
        statements = instrument::borrow_kept(statements, &bindings);
    }
    // The empty statement stops `unused_braces` from firing on a one-line body.
    body.block = group(Delimiter::Brace, body.block.span(), code!(; #statements));

    let hooks = Hooks { options, runtime, receiver, result_span: at(&body.written) };
    let attempts =
        Attempts { is_async: shape.is_async(), policy: &policy, bindings: &bindings, hooks, body };
    function.statements = shape.assemble(&policy.settings, &attempts.code());
    Ok(function.into_token_stream())
}

fn refuse_async_options(options: &Options) -> Result<()> {
    if let Some(option) = options.timeout.as_ref().or(options.cancel.as_ref()) {
        let message = format!(
            "`{}` needs an `async fn`; make the function async, or remove the option",
            option.name
        );
        return Err(Error::new(option.name.span(), message));
    }
    if let Some(Expr::Closure(closure)) = options.fallback.as_ref().map(|fallback| &fallback.value)
        && (closure.asyncness.is_some() || matches!(*closure.body, Expr::Async(_)))
    {
        let message = "a plain `fn` cannot await its fallback; write `fallback = |error, reason| ..` without `async`";
        return Err(Error::new_spanned(closure, message));
    }
    Ok(())
}
