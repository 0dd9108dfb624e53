//! Reads the values that a user writes: counts, intervals, levels and policies, and whether each is
//! a constant.

use crate::model::attribute::Strategy;
use crate::tokens::{Runtime, at};
use crate::words::Words;
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::{
    Error, Expr, ExprLit, ExprPath, ExprUnary, FnArg, Ident, Lit, Pat, PatType, ReceiverKind,
    Result, Signature, Type, UnOp,
};

/// The variant of `LogLevel` that `value` names.
pub(super) fn level(value: &Expr) -> Result<Ident> {
    const LEVELS: [&str; 6] = ["Off", "Trace", "Debug", "Info", "Warn", "Error"];
    let known = match value {
        Expr::Lit(ExprLit { lit: Lit::Str(written), .. }) => {
            LEVELS.into_iter().find(|level| level.eq_ignore_ascii_case(&written.value()))
        }
        _ => None,
    };
    let message = r#"write "error", "warn", "info", "debug", "trace" or "off""#;
    known
        .map(|level| Ident::new(level, at(value)))
        .ok_or_else(|| Error::new_spanned(value, message))
}

pub(super) fn copied(
    strategy: Strategy,
    policy: &Expr,
    runtime: Runtime<'_>,
) -> Result<TokenStream> {
    if let Expr::Lit(_) = policy {
        let message = if strategy == Strategy::Expression {
            "`retrying!` takes a `RetryPolicy`, such as `RetryPolicy::fixed_delay(4, delay)`".into()
        } else {
            let example = Strategy::Fixed.example();
            format!("`#[retry]` takes a `RetryPolicy`; for plain values write {example}")
        };
        return Err(Error::new_spanned(policy, message));
    }
    let span = at(policy);
    let root = runtime.root(span);
    Ok(quote_spanned!(span=> <#root::RetryPolicy as ::core::clone::Clone>::clone(&(#policy))))
}

/// Whether nothing can change `policy` during the call, so that the call need not copy it: it is in
/// a `const` or a `static`, or behind an argument that is a shared reference.
pub(super) fn is_shared(
    policy: &Expr,
    signature: Option<&Signature>,
    outlives_arguments: bool,
) -> bool {
    let inner = match policy {
        Expr::Group(inner) => &inner.expr,
        Expr::Paren(inner) => &inner.expr,
        Expr::Reference(inner) => &inner.expr,
        Expr::Field(inner) => &inner.base,
        Expr::Unary(ExprUnary { op: UnOp::Deref(_), expr, .. }) => expr,
        Expr::Path(ExprPath { path, .. }) => {
            let mut inputs = signature.into_iter().flat_map(|signature| &signature.inputs);
            let is_borrowed = inputs.find_map(|input| match input {
                FnArg::Receiver(receiver) => (path.is_ident("self"))
                    .then_some(matches!(receiver.kind, ReceiverKind::Reference(_, _, None))),
                FnArg::Typed(PatType { pat, ty, .. }) => match &**pat {
                    Pat::Ident(binding) if path.is_ident(&binding.ident) => Some(
                        binding.mutability.is_none()
                            && matches!(&**ty, Type::Reference(of) if of.mutability.is_none()),
                    ),
                    _ => None,
                },
            });
            let name = path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
            let is_item =
                name.starts_with(char::is_uppercase) && !name.contains(char::is_lowercase);
            return is_borrowed.map_or(is_item, |is_borrowed| is_borrowed && !outlives_arguments);
        }
        _ => return false,
    };
    is_shared(inner, signature, outlives_arguments)
}

/// The call to the policy's constructor. It has the span of the last value: each value is checked
/// by itself first, so the only error left is a maximum below the minimum.
pub(super) fn constructed(values: &[Expr], runtime: Runtime<'_>) -> Result<TokenStream> {
    let count = count(&values[0], runtime)?;
    let intervals = values[1..].iter().map(|value| interval(value, runtime));
    let intervals = intervals.collect::<Result<Vec<_>>>()?;
    let span = at(&values.last());
    let constructor = if intervals.len() == 1 { "fixed_delay" } else { "exponential_backoff" };
    let (constructor, root) = (Ident::new(constructor, span), runtime.root(span));
    Ok(quote_spanned!(span=> #root::RetryPolicy::#constructor(#count, #(#intervals),*)))
}

fn count(value: &Expr, runtime: Runtime<'_>) -> Result<TokenStream> {
    let span = at(value);
    let runtime = runtime.at(span);
    match signed_literal(value) {
        // This count cannot be wrong, so the compiler is spared its check.
        Some((None, Lit::Int(digits))) if digits.base10_parse::<u32>().is_ok() => {
            Ok(Literal::i64_suffixed(digits.base10_parse()?).into_token_stream())
        }
        Some((sign, Lit::Int(digits))) => {
            // What is too large for an `i64` is out of range either way.
            let count = Literal::i64_suffixed(digits.base10_parse().unwrap_or(i64::MAX));
            Ok(quote_spanned!(span=> #runtime::count(#sign #count, #sign #count as i128)))
        }
        Some(_) => Err(Error::new_spanned(
            value,
            "the retry count comes first and is a whole number; write it as in `4`, or `-1` for no limit",
        )),
        None => Ok(quote_spanned!(span=> #runtime::count(#value, (#value) as i128))),
    }
}

/// The value of an option that is a duration, as an `Option<Duration>`.
pub(super) fn limit(value: &Expr, runtime: Runtime<'_>) -> Result<TokenStream> {
    let span = at(value);
    if signed_literal(value).is_some() {
        let interval = interval(value, runtime)?;
        return Ok(quote_spanned!(span=> ::core::option::Option::Some(#interval)));
    }
    let runtime = runtime.at(span);
    Ok(if is_constant(value) {
        quote_spanned!(span=> #runtime::limit_reader(#value).read(#value))
    } else if leaves_type_open(value) {
        quote_spanned!(span=> ::core::option::Option::<::core::time::Duration>::Some(#value))
    } else {
        quote_spanned!(span=> #runtime::Limit::given(#value))
    })
}

/// Whether rustc needs to be told the expression's type, as for `setting.into()`.
fn leaves_type_open(value: &Expr) -> bool {
    let Expr::MethodCall(call) = value else { return false };
    match &*call.method.to_string() {
        "unwrap" | "expect" => leaves_type_open(&call.receiver),
        "into" | "try_into" | "sum" => call.turbofish.is_none(),
        _ => false,
    }
}

/// A constant interval of a policy, as a `Duration`.
fn interval(value: &Expr, runtime: Runtime<'_>) -> Result<TokenStream> {
    let span = at(value);
    let runtime = runtime.at(span);
    match signed_literal(value) {
        Some((None, Lit::Str(_))) => Ok(quote_spanned!(span=> #runtime::interval(#value))),
        Some(_) => Err(Error::new_spanned(
            value,
            r#"an interval is a string with its unit; write it as in "10s", "500ms" or "00:00:10""#,
        )),
        None => Ok(quote_spanned!(span=> #runtime::reader(#value).read(#value))),
    }
}

pub(super) fn signed_literal(value: &Expr) -> Option<(Option<&UnOp>, &Lit)> {
    match value {
        Expr::Lit(ExprLit { lit, .. }) => Some((None, lit)),
        Expr::Group(inner) => signed_literal(&inner.expr),
        Expr::Unary(ExprUnary { op: sign @ UnOp::Neg(_), expr, .. }) => match signed_literal(expr)?
        {
            (None, lit) => Some((Some(sign), lit)),
            (Some(_), _) => None,
        },
        _ => None,
    }
}

/// A literal, `module::CONSTANT` or `Jitter::Variant`. A macro cannot resolve names, so this goes
/// by Rust's naming rules; `Self::X`, `T::X` and a const parameter `N` are left for run time.
pub(super) fn is_constant(value: &Expr) -> bool {
    let Expr::Path(path) = value else {
        return signed_literal(value).is_some();
    };
    let names: Vec<String> =
        path.path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    let starts_upper = |name: &String| name.starts_with(char::is_uppercase);
    match &names[..] {
        _ if path.qself.is_some() => false,
        [.., owner, _] if owner == "Jitter" => true,
        [modules @ .., name] => {
            name.len() > 1 && starts_upper(name) && !modules.iter().any(starts_upper)
        }
        [] => false,
    }
}

pub(super) fn refuse_variables(value: &Expr, signature: &Signature) -> Result<()> {
    if let Expr::Lit(_) = value {
        return Ok(());
    }
    let generics = &signature.generics;
    let arguments = signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(typed) => match &*typed.pat {
            Pat::Ident(binding) => Some(&binding.ident),
            _ => None,
        },
        FnArg::Receiver(_) => None,
    });
    let words = Words::of(value.to_token_stream());
    let mut variables = arguments.chain(generics.const_params().map(|parameter| &parameter.ident));
    let owner = match value {
        Expr::Path(path) => path.path.segments.first().map(|segment| &segment.ident),
        _ => None,
    };
    let is_generic = |owner: &Ident| {
        owner == "Self" || generics.type_params().any(|parameter| parameter.ident == *owner)
    };
    if words.has("self")
        || variables.any(|name| words.has(&name.to_string()))
        || owner.is_some_and(is_generic)
    {
        return Err(Error::new_spanned(
            value,
            "this value is checked at compile time, so it cannot use an argument, `Self` or a generic; write `#[retry(RetryPolicy::fixed_delay(count, delay))]` or another policy",
        ));
    }
    Ok(())
}
