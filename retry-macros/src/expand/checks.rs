//! Warns of what compiles but is unlikely to be meant.
//!
//! A macro cannot emit a warning on stable Rust, so each is the use of a deprecated item of the
//! runtime, which also holds the wording.

use crate::model::attribute::{Attribute, Strategy};
use crate::model::bindings::Bindings;
use crate::model::options::Key;
use crate::tokens::{Runtime, at};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::{Expr, ExprPath, Ident, PathSegment};

/// Statements that must follow `__RETRY`.
pub(crate) fn warnings(
    Attribute { strategy, values, options }: &Attribute,
    bindings: &Bindings,
    runtime: Runtime<'_>,
) -> TokenStream {
    let warn = |span, name| {
        let (runtime, name) = (runtime.at(span), Ident::new(name, span));
        quote_spanned!(span=> const _: () = #runtime::refusal::#name();)
    };
    let mut warnings = TokenStream::new();
    if let Some(budget) = options.get(Key::Budget)
        && is_made_inline(&budget.value, "RetryBudget")
    {
        warnings.extend(warn(at(&budget.value), "inline_budget"));
    }
    if let Some(breaker) = options.get(Key::Breaker) {
        if is_made_inline(&breaker.value, "CircuitBreaker") {
            warnings.extend(warn(at(&breaker.value), "inline_breaker"));
        }
        warnings.extend(refuse_constant(&breaker.value));
    }
    if let Some(context) = options.context.as_ref().filter(|_| bindings.context_shadows) {
        warnings.extend(warn(at(context), "shadowed_argument"));
    }
    if *strategy == Strategy::Exponential && !options.has(Key::NextDelay) && may_be_zero(&values[1])
    {
        let (span, runtime) = (at(&values[1]), runtime.at(at(&values[1])));
        warnings.extend(quote_spanned! {span=>
            const _: () = #runtime::refusal::Backoff::<
                { #runtime::refusal::never_grows(&__RETRY.policy) }
            >::zero_minimum();
        });
    }
    warnings
}

/// A breaker in a `const` would be a new one at each use. rustc refuses to keep a reference to such
/// a constant, and suggests a `static`.
fn refuse_constant(breaker: &Expr) -> Option<TokenStream> {
    match breaker {
        Expr::Reference(inner) => refuse_constant(&inner.expr),
        Expr::Group(inner) => refuse_constant(&inner.expr),
        Expr::Path(ExprPath { path, qself, .. }) => {
            let is_upper =
                |name: &PathSegment| name.ident.to_string().starts_with(char::is_uppercase);
            let mut names = path.segments.iter().rev();
            names.next().filter(|last| is_upper(last))?;
            Some(if qself.is_some() || names.any(is_upper) {
                // A `static` cannot name `Self` or a generic.
                quote_spanned!(at(breaker)=> let _: &dyn ::core::marker::Sync = const { &#breaker };)
            } else {
                quote_spanned! {at(breaker)=>
                    const _: () = { static _SHARED: &dyn ::core::marker::Sync = &#breaker; };
                }
            })
        }
        _ => None,
    }
}

/// False for a literal that is plainly above zero, so that the compiler need not check it.
fn may_be_zero(interval: &Expr) -> bool {
    !matches!(interval, Expr::Lit(literal)
        if literal.to_token_stream().to_string().contains(|digit| matches!(digit, '1'..='9')))
}

/// Whether `value` is `Type::new(..)`, also behind `&`, in a new `Arc` or with methods called on it.
fn is_made_inline(value: &Expr, name: &str) -> bool {
    match value {
        Expr::Reference(inner) => is_made_inline(&inner.expr, name),
        Expr::Paren(inner) => is_made_inline(&inner.expr, name),
        Expr::Group(inner) => is_made_inline(&inner.expr, name),
        Expr::MethodCall(call) => is_made_inline(&call.receiver, name),
        Expr::Call(call) => {
            let Expr::Path(function) = &*call.func else { return false };
            function.path.segments.iter().nth_back(1).is_some_and(|owner| {
                let is_pointer = ["Arc", "Box", "Rc"].iter().any(|pointer| owner.ident == pointer);
                owner.ident == name
                    || is_pointer && call.args.iter().any(|inner| is_made_inline(inner, name))
            })
        }
        _ => false,
    }
}
