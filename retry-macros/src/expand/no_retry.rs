//! `#[no_retry]`, and its two forms.
//!
//! A method that is not retried is still repeated by each sibling that calls it. That is right for a
//! helper and wrong for a payment, so where it can happen the user has to say which one it is.

use crate::expand::block::{self, Mark};
use crate::expand::with_error;
use crate::model::calls::calls_sibling;
use crate::model::result::{is_nameable, named, written_output};
use crate::model::shape::Shape;
use crate::parse::block::Block;
use crate::parse::function::Function;
use crate::tokens::{Runtime, at, code};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::{Attribute, Error, Ident, Meta, Result, ReturnType, Signature, Type, parse_quote};

pub(crate) fn rewrite(arguments: &TokenStream, item: &TokenStream) -> TokenStream {
    let function = Function::read(item);
    let mark = function.as_ref().ok().and_then(Mark::on);
    let item = function.map_or_else(|_| item.clone(), |it| block::unmarked(it).into_token_stream());
    let problem = match (&*arguments.to_string(), mark) {
        ("" | "repeatable", _) => return item,
        ("once", Some(mark)) => {
            let rewritten = mark.apply(&item, true);
            return rewritten
                .unwrap_or_else(|error| with_error::function(&error, &mark.arguments, &item));
        }
        ("once", None) => {
            "`once` is for an async method of a retried `impl` block; anywhere else, call `no_more_retries()` on the context of an attribute"
        }
        _ => "write `#[no_retry]`, `#[no_retry(once)]` or `#[no_retry(repeatable)]`",
    };
    let error = Error::new_spanned(arguments, problem).into_compile_error();
    code!(#error #item)
}

fn written_on(method: &Function) -> Option<&Attribute> {
    method.attributes.iter().find(|written| block::is_named(written, "no_retry"))
}

/// Refuses a bare `#[no_retry]` on an async method that returns a `Result`, if a retry of one of its
/// siblings would repeat it.
pub(crate) fn check(block: &mut Block, runtime: Runtime<'_>) -> Result<()> {
    let mut methods: Vec<&mut Function> = block.functions().collect();
    let mut errors = Vec::new();
    for (index, retried) in repeated(&methods) {
        let method = &mut *methods[index];
        let bare = written_on(method).filter(|written| matches!(written.meta, Meta::Path(_)));
        let (Some(bare), Some(output)) = (bare, awaited_output(&method.signature)) else {
            continue;
        };
        if named(&output).is_some_and(|(name, _)| name == "Result") {
            let name = &method.signature.ident;
            errors.push(Error::new_spanned(bare, format!(
                "`{retried}` is retried, and would run `{name}` again; write `#[no_retry(once)]` if `{name}` must never be repeated, or `#[no_retry(repeatable)]` if it may be"
            )));
        } else if is_nameable(&output) {
            // Only rustc can see a `Result` behind an alias.
            let (span, runtime, body) = (at(bare), runtime.at(at(bare)), &method.statements);
            let probe =
                quote_spanned!(span=> #runtime::probe(&::core::marker::PhantomData::<#output>));
            let check = quote_spanned!(span=> #runtime::refusal::no_result(#probe.retry_result()););
            method.statements = code!(#check { ; #body });
        }
    }
    errors
        .into_iter()
        .reduce(|mut all, next| {
            all.combine(next);
            all
        })
        .map_or(Ok(()), Err)
}

/// The index of each method that is not retried itself but runs again in a retry, and the name of the
/// retried method that runs it, directly or through others.
fn repeated(methods: &[&mut Function]) -> Vec<(usize, Ident)> {
    let form = |index: usize| written_on(methods[index]).map(|it| it.to_token_stream().to_string());
    if (0..methods.len()).all(|index| form(index).is_none()) {
        return Vec::new();
    }
    let (mut callers, mut others): (Vec<_>, Vec<_>) = (0..methods.len())
        .filter(|index| !form(*index).is_some_and(|form| form.contains("once")))
        .map(|index| (index, methods[index].signature.ident.clone()))
        .partition(|(index, _)| form(*index).is_none() && Shape::is_future(methods[*index]));
    let mut found = Vec::new();
    while let Some((caller, retried)) = callers.pop() {
        for (index, _) in
            others.extract_if(.., |(it, _)| calls_sibling(methods[caller], methods[*it]))
        {
            callers.push((index, retried.clone()));
            found.push((index, retried.clone()));
        }
    }
    found
}

/// What awaiting the method gives, if it is async or is written as a future.
fn awaited_output(signature: &Signature) -> Option<Type> {
    let ReturnType::Type(_, written) = &signature.output else { return None };
    if signature.asyncness.is_some() {
        return Some((**written).clone());
    }
    let of_alias = || {
        Shape::promises_result(signature)
            .then(|| parse_quote!(<#written as ::core::future::Future>::Output))
    };
    written_output(written).or_else(of_alias)
}
