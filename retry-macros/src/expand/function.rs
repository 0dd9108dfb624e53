//! Rewrites one function.

use crate::expand::call::{Call, ErrorProbe};
use crate::expand::checks;
use crate::expand::plan::{Constants, Plan, Runs};
use crate::expand::template;
use crate::model::attribute::Attribute;
use crate::model::bindings::{Bindings, Kind, RENAMED_SELF};
use crate::model::shape::Shape;
use crate::model::{calls, instrument};
use crate::parse::function::Function;
use crate::tokens::{Runtime, code, group};
use crate::words::{ASYNC_TRAIT_SELF, rename_self};
use proc_macro2::{Delimiter, TokenStream};
use quote::ToTokens;
use syn::Result;

pub(crate) fn rewrite(
    attribute: &Attribute,
    mut function: Function,
    constants: &mut Constants,
) -> Result<TokenStream> {
    let options = &attribute.options;
    let runtime = Runtime(options.krate.as_ref());
    let (mut shape, mut body) = Shape::of(&function)?;
    if !shape.is_async() {
        attribute.check_blocking()?;
    }
    constants.is_recursive = calls::is_recursive(&function);
    let runs = match shape {
        Shape::Blocking => Runs::Blocking,
        Shape::Async | Shape::AsyncTrait(_) => Runs::Async,
        Shape::Future(_) => Runs::Later,
    };
    let mut plan = Plan::new(attribute, Some(&function.signature), runs, runtime, constants)?;
    let mut statements = body.block.stream();
    let keeps_in_span = !options.keep.is_empty() && instrument::is_instrumented(&statements);
    if keeps_in_span {
        statements = instrument::hoist_kept(statements, &options.keep, &mut function.signature)?;
    }
    let bindings = Bindings::take(&mut function.signature, &mut shape, &statements, options)?;
    let mut checks = checks::ahead(options, &bindings, runtime)?;

    let (mut outer_receiver, mut receiver) = (None, None);
    if let Shape::AsyncTrait(_) = shape {
        (outer_receiver, receiver) = (Some(ASYNC_TRAIT_SELF), Some(ASYNC_TRAIT_SELF));
        plan.settings = rename_self(plan.settings, ASYNC_TRAIT_SELF);
        checks = rename_self(checks, ASYNC_TRAIT_SELF);
    } else if let Some(binding) = bindings.renamed_self() {
        receiver = (binding.kind == Kind::Owned).then_some(RENAMED_SELF);
        statements = rename_self(statements, RENAMED_SELF);
    }
    if keeps_in_span {
        statements = instrument::borrow_kept(statements, &bindings);
    }
    // The empty statement stops `unused_braces` from firing on a one-line body.
    body.block = group(Delimiter::Brace, body.block.span(), code!(; #statements));

    let attempts = template::attempts(&Call {
        options,
        runtime,
        plan: &plan,
        bindings: &bindings,
        body: &body,
        error: ErrorProbe::new(&body, &plan, runtime),
        is_async: shape.is_async(),
        outer_receiver,
        receiver,
    });
    checks.extend([attempts]);
    function.statements = shape.assemble(&plan.settings, &checks);
    Ok(function.into_token_stream())
}
