//! Turns an attribute's values into a policy. Constants go into `const` items, where the
//! runtime's own validator runs during `cargo check`.

use crate::model::attribute::{Attribute, Strategy};
use crate::model::options::{Key, Options, Written};
use crate::tokens::{Runtime, at, code};
use crate::words::Words;
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::ext::IdentExt;
use syn::{Error, Expr, ExprLit, ExprUnary, FnArg, Ident, Lit, Pat, Result, Signature, UnOp};

/// What is settled before the first attempt. The constant `__RETRY` holds all that is known at
/// compile time.
pub(crate) struct Plan {
    /// Items and statements that run once for each call.
    pub settings: TokenStream,
    /// Statements that run once too, but inside the future that a plain `fn` returns.
    pub borrows: TokenStream,
    /// An expression of type `&RetryPolicy`, if the policy is not the one in `__RETRY`.
    pub policy: Option<TokenStream>,
    /// Whether the policy may have a time limit.
    pub timed: bool,
    /// Whether it is a function that is retried, not an expression.
    pub is_function: bool,
    pub is_method: bool,
}

/// Collects the constants that check the user's values, and so can fail to compile.
#[derive(Default)]
pub(crate) struct Constants {
    /// The start of their names, if they stand beside an `impl` block for its methods to share.
    prefix: Option<Ident>,
    pub items: TokenStream,
}

impl Constants {
    pub(crate) fn named(prefix: Ident) -> Self {
        Self { prefix: Some(prefix), items: TokenStream::new() }
    }

    /// `value`, or the name of a shared constant that holds it.
    fn share(&mut self, name: &str, kind: &TokenStream, value: TokenStream) -> TokenStream {
        let Some(prefix) = &self.prefix else { return value };
        let name = format_ident!("{prefix}_{}", name.to_uppercase());
        self.items.extend(code!(#[allow(dead_code)] const #name: #kind = #value;));
        name.into_token_stream()
    }
}

impl Plan {
    pub(crate) fn new(
        attribute: &Attribute,
        signature: Option<&Signature>,
        runtime: Runtime<'_>,
        constants: &mut Constants,
    ) -> Result<Self> {
        let Attribute { strategy, values, options } = attribute;
        let mut base = match signature {
            Some(signature) if strategy.is_constant() => {
                values.iter().try_for_each(|value| refuse_variables(value, signature))?;
                constructed(values, runtime)?
            }
            _ => copied(*strategy, &values[0], runtime)?,
        };

        let mut at_run_time = TokenStream::new();
        for key in [Key::Multiplier, Key::Jitter, Key::MaxElapsed, Key::MaxRetryAfter] {
            let Some(option) = options.get(key) else { continue };
            let span = at(&option.value);
            let method = format_ident!("with_{}", option.name, span = span);
            let value = setting(option, runtime, constants)?;
            if strategy.is_constant() && is_constant(&option.value) {
                let root = runtime.root(span);
                base = quote_spanned!(span=> #root::RetryPolicy::#method(#base, #value));
            } else {
                at_run_time.extend(quote_spanned!(span=> .#method(#value)));
            }
        }

        let (mut settings, site) = site(options, signature, runtime)?;
        let mut constant = code!(#runtime::Plan::new(#site));
        if strategy.is_constant() {
            let policy = constants.share("policy", &runtime.public("RetryPolicy"), base);
            // Without the variable, rustc would promote the policy and evaluate it as a second constant.
            constant =
                code!(#runtime::Plan { policy: &{ let __value = #policy; __value }, ..#constant });
            base = code!(__RETRY.policy);
        }
        settings.extend(code!(const __RETRY: &#runtime::Plan<'static> = &#constant;));

        let (mut policy, mut borrows) = (None, TokenStream::new());
        if !strategy.is_constant() && at_run_time.is_empty() && is_shared(&values[0], signature) {
            let (span, shared) = (at(&values[0]), &values[0]);
            let root = runtime.root(span);
            borrows = quote_spanned!(span=> let __policy: &#root::RetryPolicy = &(#shared););
            policy = Some(code!(__policy));
        } else if !strategy.is_constant() || !at_run_time.is_empty() {
            settings.extend(code!(let __policy = #base #at_run_time;));
            policy = Some(code!(&__policy));
        }
        for (key, variable) in [(Key::Timeout, code!(__timeout)), (Key::Hedge, code!(__hedge))] {
            let Some(option) = options.get(key) else { continue };
            let value = setting(option, runtime, constants)?;
            settings.extend(code!(let #variable: ::core::time::Duration = #value;));
        }
        if let Some(option) = options.get(Key::Deadline) {
            let value = setting(option, runtime, constants)?;
            settings.extend(code!(let __deadline = #value;));
        }
        let timed = !strategy.is_constant() || options.has(Key::MaxElapsed);
        let (is_function, is_method) = (signature.is_some(), is_method(signature));
        Ok(Self { settings, borrows, policy, timed, is_function, is_method })
    }
}

/// A constant `Site`, and the items that it needs.
fn site(
    options: &Options,
    signature: Option<&Signature>,
    runtime: Runtime<'_>,
) -> Result<(TokenStream, TokenStream)> {
    let (mut items, mut fields) = (TokenStream::new(), Vec::new());
    // A constant cannot name `Self`, so a method's place is filled in at each use.
    let mut place = code!(#runtime::Place::Unknown);
    if !is_method(signature) {
        items = code!(
            enum __RetrySite {}
        );
        place = code!(#runtime::Place::Item(::core::any::type_name::<__RetrySite>));
    }
    match options.get(Key::Name).map(|name| &name.value) {
        Some(name @ Expr::Lit(ExprLit { lit: Lit::Str(_), .. })) => {
            fields.push(code!(name: ::core::option::Option::Some(#name)));
        }
        Some(name @ Expr::Lit(_)) => {
            return Err(Error::new_spanned(name, r#"write this as in `name = "load_user"`"#));
        }
        _ => {}
    }
    if let Some(option) = options.get(Key::Level) {
        let (levels, level) = (runtime.public("LogLevel"), level(&option.value)?);
        fields.push(code!(level: #levels::#level));
    }
    let function = signature.map(|named| named.ident.unraw().to_string()).unwrap_or_default();
    let site = code!(#runtime::Site::new(::core::module_path!(), #function, #place));
    Ok((
        items,
        if fields.is_empty() { site } else { code!(#runtime::Site { #(#fields,)* ..#site }) },
    ))
}

fn is_method(signature: Option<&Signature>) -> bool {
    signature.is_some_and(|signature| signature.receiver().is_some())
}

/// The variant of `LogLevel` that `value` names.
fn level(value: &Expr) -> Result<Ident> {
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

fn copied(strategy: Strategy, policy: &Expr, runtime: Runtime<'_>) -> Result<TokenStream> {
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

/// Whether `policy` is a `const` or a `static`, or a field of one. Nothing can change it during the
/// call, so the call can borrow it.
fn is_shared(policy: &Expr, signature: Option<&Signature>) -> bool {
    match policy {
        Expr::Group(inner) => is_shared(&inner.expr, signature),
        Expr::Paren(inner) => is_shared(&inner.expr, signature),
        Expr::Reference(inner) => is_shared(&inner.expr, signature),
        Expr::Field(inner) => is_shared(&inner.base, signature),
        Expr::Unary(ExprUnary { op: UnOp::Deref(_), expr, .. }) => is_shared(expr, signature),
        Expr::Path(path) => path.path.segments.last().is_some_and(|last| {
            let name = last.ident.to_string();
            let is_argument = signature
                .is_some_and(|signature| Words::of(signature.inputs.to_token_stream()).has(&name));
            name.starts_with(char::is_uppercase)
                && !name.contains(char::is_lowercase)
                && !is_argument
        }),
        _ => false,
    }
}

/// The call to the policy's constructor. It has the span of the last value: each value is checked
/// by itself first, so the only error left is a maximum below the minimum.
fn constructed(values: &[Expr], runtime: Runtime<'_>) -> Result<TokenStream> {
    let count = count(&values[0], runtime)?;
    let intervals = values[1..].iter().map(|value| interval(value, runtime, true));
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

/// A constant interval as a `Duration`. If it is `in_policy`, a `Duration` is also checked against
/// the upper limit of a policy's intervals.
fn interval(value: &Expr, runtime: Runtime<'_>, in_policy: bool) -> Result<TokenStream> {
    let span = at(value);
    let runtime = runtime.at(span);
    match signed_literal(value) {
        Some((None, Lit::Str(_))) => Ok(quote_spanned!(span=> #runtime::interval(#value))),
        Some(_) => Err(Error::new_spanned(
            value,
            r#"an interval is a string with its unit; write it as in "10s", "500ms" or "00:00:10""#,
        )),
        None => Ok(quote_spanned!(span=> #runtime::reader(#value).read(#value, #in_policy))),
    }
}

/// The value of an option that is evaluated once.
fn setting(
    Written { spec, value, .. }: &Written,
    runtime: Runtime<'_>,
    constants: &mut Constants,
) -> Result<TokenStream> {
    let refuse = |message| Err(Error::new_spanned(value, message));
    match (spec.key, signed_literal(value)) {
        (Key::Multiplier, Some((sign, Lit::Int(digits)))) => {
            let whole = Literal::f64_unsuffixed(digits.base10_parse::<u32>()?.into());
            Ok(code!(#sign #whole))
        }
        (Key::Multiplier, Some((_, Lit::Float(_))) | None) | (Key::Jitter, None) => {
            Ok(value.to_token_stream())
        }
        (Key::Multiplier, _) => {
            refuse("the multiplier is a number; write it as in `multiplier = 2.0`")
        }
        (Key::Jitter, _) => refuse("write `Jitter::None`, `Jitter::Full` or `Jitter::Equal`"),
        _ if is_constant(value) => {
            let duration = code!(::core::time::Duration);
            let interval = constants.share(spec.name, &duration, interval(value, runtime, false)?);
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
