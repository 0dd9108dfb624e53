//! Turns an attribute's values into a policy. Constants go into `const` items, where the
//! runtime's own validator runs during `cargo check`.

use crate::model::attribute::{Attribute, Strategy, Written};
use crate::tokens::{Runtime, at, code};
use crate::words::Words;
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::ext::IdentExt;
use syn::{Error, Expr, ExprLit, ExprUnary, FnArg, Ident, Lit, Pat, Result, Signature, UnOp};

pub(crate) struct Policy {
    /// Items and statements that run once for each call.
    pub settings: TokenStream,
    /// An expression of type `&RetryPolicy`.
    pub reference: TokenStream,
    /// An expression of type `&Site`.
    pub site: TokenStream,
    /// Whether the constant `__RETRY` holds all of it.
    pub constant: bool,
    /// Whether it may have a time limit.
    pub timed: bool,
    /// An expression of type `Duration`.
    pub timeout: Option<TokenStream>,
}

impl Policy {
    pub(crate) fn new(
        attribute: &Attribute,
        signature: &Signature,
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        let Attribute { strategy, values, options } = attribute;
        let values_are_constant = *strategy != Strategy::Policy;
        let mut base = if values_are_constant {
            values.iter().try_for_each(|value| refuse_variables(value, signature))?;
            constructed(values, runtime)?
        } else {
            copied(&values[0], runtime)?
        };

        let mut at_run_time = TokenStream::new();
        for option in
            [&options.multiplier, &options.jitter, &options.max_elapsed, &options.max_retry_after]
        {
            let Some(option) = option else { continue };
            let span = at(&option.value);
            let method = format_ident!("with_{}", option.name, span = span);
            let value = setting(option, runtime)?;
            if values_are_constant && is_constant(&option.value) {
                let runtime = runtime.at(span);
                base = quote_spanned!(span=> #runtime::RetryPolicy::#method(#base, #value));
            } else {
                at_run_time.extend(quote_spanned!(span=> .#method(#value)));
            }
        }

        let name = signature.ident.unraw().to_string();
        let mut site = code!(#runtime::Site { module: ::core::module_path!(), function: #name });
        let mut settings = TokenStream::new();
        if values_are_constant {
            settings.extend(code!(const __RETRY: &#runtime::Plan = &#runtime::Plan(#site, #base);));
            (site, base) = (code!(__RETRY.0), code!(__RETRY.1));
        }
        let constant = values_are_constant && at_run_time.is_empty();
        if !constant {
            settings.extend(code!(let __policy = #base #at_run_time;));
            base = code!(__policy);
        }

        let mut timeout = None;
        if let Some(option) = &options.timeout {
            let value = setting(option, runtime)?;
            settings.extend(code!(let __timeout: ::core::time::Duration = #value;));
            timeout = Some(code!(__timeout));
        }
        let timed = !values_are_constant || options.max_elapsed.is_some();
        Ok(Self {
            settings,
            reference: code!(&#base),
            site: code!(&#site),
            constant,
            timed,
            timeout,
        })
    }
}

fn copied(policy: &Expr, runtime: Runtime<'_>) -> Result<TokenStream> {
    if let Expr::Lit(_) = policy {
        let example = Strategy::Fixed.example();
        let message = format!("`#[retry]` takes a `RetryPolicy`; for plain values write {example}");
        return Err(Error::new_spanned(policy, message));
    }
    let span = at(policy);
    let runtime = runtime.at(span);
    Ok(quote_spanned!(span=> #runtime::copied(&(#policy))))
}

/// The call sits on the last value: all that it can still refuse is a maximum below the minimum.
fn constructed(values: &[Expr], runtime: Runtime<'_>) -> Result<TokenStream> {
    let count = count(&values[0], runtime)?;
    let intervals = values[1..].iter().map(|value| {
        let interval = interval(value, runtime)?;
        if let Expr::Lit(_) = value {
            return Ok(interval);
        }
        let span = at(value);
        let runtime = runtime.at(span);
        Ok(quote_spanned!(span=> #runtime::bounded(#interval)))
    });
    let intervals = intervals.collect::<Result<Vec<_>>>()?;
    let span = at(&values.last());
    let constructor = if intervals.len() == 1 { "fixed_delay" } else { "exponential_backoff" };
    let (constructor, runtime) = (Ident::new(constructor, span), runtime.at(span));
    Ok(quote_spanned!(span=> #runtime::RetryPolicy::#constructor(#count, #(#intervals),*)))
}

fn count(value: &Expr, runtime: Runtime<'_>) -> Result<TokenStream> {
    let span = at(value);
    let runtime = runtime.at(span);
    match signed_literal(value) {
        Some((sign, Lit::Int(digits))) => {
            // What is too large for an `i64` is out of range either way.
            let count = Literal::i64_unsuffixed(digits.base10_parse().unwrap_or(i64::MAX));
            Ok(quote_spanned!(span=> #runtime::count(#sign #count)))
        }
        Some(_) => Err(Error::new_spanned(
            value,
            "the retry count comes first and is a whole number; write it as in `4`, or `-1` for no limit",
        )),
        None => Ok(quote_spanned!(span=> #runtime::wide_count(#value, (#value) as i128))),
    }
}

/// A constant interval as a `Duration`.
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

/// The value of an option that is evaluated once.
fn setting(Written { name, value }: &Written, runtime: Runtime<'_>) -> Result<TokenStream> {
    let refuse = |message| Err(Error::new_spanned(value, message));
    match (name.to_string().as_str(), signed_literal(value)) {
        ("multiplier", Some((sign, Lit::Int(digits)))) => {
            let whole = Literal::f64_unsuffixed(digits.base10_parse::<u32>()?.into());
            Ok(code!(#sign #whole))
        }
        ("multiplier", Some((_, Lit::Float(_))) | None) | ("jitter", None) => {
            Ok(value.to_token_stream())
        }
        ("multiplier", _) => {
            refuse("the multiplier is a number; write it as in `multiplier = 2.0`")
        }
        ("jitter", _) => refuse("write `Jitter::None`, `Jitter::Full` or `Jitter::Equal`"),
        _ if is_constant(value) => {
            let interval = interval(value, runtime)?;
            Ok(
                code!({ const __RETRY_INTERVAL: ::core::time::Duration = #interval; __RETRY_INTERVAL }),
            )
        }
        _ => Ok(value.to_token_stream()),
    }
}

fn signed_literal(value: &Expr) -> Option<(Option<&UnOp>, &Lit)> {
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
fn is_constant(value: &Expr) -> bool {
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

fn refuse_variables(value: &Expr, signature: &Signature) -> Result<()> {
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
