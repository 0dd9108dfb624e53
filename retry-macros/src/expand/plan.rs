//! Turns an attribute's values into a policy. Constants go into `const` items, where the
//! runtime's own validator runs during `cargo check`.

use crate::expand::checks;
use crate::expand::shared::Evaluated;
use crate::expand::values::{
    constructed, copied, is_constant, is_shared, level, limit, refuse_variables, signed_literal,
};
use crate::model::attribute::Attribute;
use crate::model::options::{Key, Options, Written};
use crate::tokens::{Runtime, at, code};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::ext::IdentExt;
use syn::{Error, Expr, ExprLit, Generics, Ident, Lit, Result, Signature};

/// What is settled before the first attempt. The constant `__RETRY` holds all that is known at
/// compile time.
pub(crate) struct Plan {
    /// Items and statements that run once for each call.
    pub settings: TokenStream,
    /// An expression of type `&RetryPolicy`, unless the policy is the profile's or, without a profile, that of `__RETRY`.
    pub policy: Option<TokenStream>,
    /// The profile's policy, which is in `__policy`, as the options change it.
    pub changed_policy: Option<TokenStream>,
    /// A reference to something that derefs to a `RetryProfile`.
    pub profile: Option<TokenStream>,
    /// Whether it is a function that is retried, not an expression.
    pub is_function: bool,
    pub is_method: bool,
    pub generics: Generics,
    /// The static that stands for the block or the function, if the call may be inside another of it.
    pub family: Option<Ident>,
}

/// How the retried code runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Runs {
    Blocking,
    /// In an `async fn`.
    Async,
    /// In a future that may outlive the arguments, as one that a plain `fn` returns.
    Later,
}

/// Collects the constants that check the user's values, and so can fail to compile.
#[derive(Default)]
pub(crate) struct Constants {
    /// The start of their names, if they stand beside an `impl` block for its methods to share.
    prefix: Option<Ident>,
    pub items: TokenStream,
    /// Whether the function may call itself.
    pub is_recursive: bool,
    /// For a method with an attribute of its own, the static of the retried block that it stands in.
    block: Option<Ident>,
}

impl Constants {
    pub(crate) fn named(prefix: Ident) -> Self {
        Self { prefix: Some(prefix), ..Self::default() }
    }

    pub(crate) fn in_block(block: Option<Ident>) -> Self {
        Self { block, ..Self::default() }
    }

    /// Declares the static that stands for the family of a block, or in `local` that of a recursive function.
    fn family(&mut self, runtime: Runtime<'_>, local: &mut TokenStream) -> Option<Ident> {
        let (name, items) = match &self.prefix {
            Some(prefix) => (prefix.clone(), &mut self.items),
            None if self.is_recursive => (format_ident!("__RETRY_FAMILY"), local),
            None => return None,
        };
        items.extend(code!(static #name: #runtime::Family = #runtime::Family::NEW;));
        Some(name)
    }

    /// `value`, or the name of a shared constant that holds it.
    fn share(&mut self, name: &str, kind: &TokenStream, value: TokenStream) -> TokenStream {
        let Some(prefix) = &self.prefix else { return value };
        let name = format_ident!("{prefix}_{}", name.to_uppercase());
        self.items.extend(code!(const #name: #kind = #value;));
        name.into_token_stream()
    }
}

impl Plan {
    pub(crate) fn new(
        attribute: &Attribute,
        signature: Option<&Signature>,
        runs: Runs,
        runtime: Runtime<'_>,
        constants: &mut Constants,
    ) -> Result<Self> {
        let Attribute { strategy, values, options } = attribute;
        let profile = options.get(Key::Profile).map(|option| Evaluated::new(option, runtime));
        // A policy that the call can borrow at each use.
        let borrowed = match values.first() {
            None => options.has(Key::Backoff).then(|| code!(&#runtime::Declared::UNLIMITED)),
            Some(value)
                if !strategy.is_constant() && is_shared(value, signature, runs == Runs::Later) =>
            {
                let runtime = runtime.at(at(value));
                Some(quote_spanned!(at(value)=> #runtime::policy(&(#value))))
            }
            Some(_) => None,
        };
        let is_of_profile = values.is_empty() && borrowed.is_none();
        let mut base = match signature {
            _ if is_of_profile => TokenStream::new(),
            _ if borrowed.is_some() => code!((*#borrowed)),
            Some(signature) if strategy.is_constant() => {
                values.iter().try_for_each(|value| refuse_variables(value, signature))?;
                checks::growing(attribute, constructed(values, runtime)?, runtime)
            }
            _ => copied(*strategy, &values[0], runtime)?,
        };

        // The functions that change the policy at run time, each with its value.
        let (mut at_run_time, mut variables) = (Vec::new(), TokenStream::new());
        for key in [Key::Multiplier, Key::Jitter, Key::MaxElapsed, Key::MaxRetryAfter] {
            let Some(option) = options.get(key) else { continue };
            let span = at(&option.value);
            let (setter, value) = (setter(option, runtime), setting(option, runtime, constants)?);
            if strategy.is_constant() && is_constant(&option.value) {
                base = quote_spanned!(span=> #setter(#base, #value));
            } else if is_of_profile {
                let name = format_ident!("__{}", option.name, span = span);
                variables.extend(quote_spanned!(span=> let #name = #value;));
                at_run_time.push((setter, name.into_token_stream()));
            } else {
                at_run_time.push((setter, value));
            }
        }
        let changed = |policy| {
            at_run_time
                .iter()
                .fold(policy, |policy, (setter, value)| code!(#setter(#policy, #value)))
        };

        let mut declared = code!(#runtime::Declared::NO_POLICY);
        if strategy.is_constant() {
            declared = constants.share("policy", &runtime.public("RetryPolicy"), base);
            base = code!(__RETRY.policy);
        }
        let mut settings = TokenStream::new();
        let family = constants.family(runtime, &mut settings);
        let in_family = family.as_ref().map(|name| code!(.family(&#name)));
        let in_block = constants.block.as_ref().map(|name| code!(.in_block(&#name)));
        let blocking = (runs == Runs::Blocking).then(|| code!(.blocking()));
        settings.extend(declared_constant(
            &declared,
            &code!(#in_family #in_block #blocking),
            options,
            signature,
            runtime,
        )?);
        settings.extend(profile.as_ref().map(|profile| profile.statements.clone()));
        settings.extend(variables);

        let (mut policy, mut changed_policy) = (borrowed, None);
        if is_of_profile {
            changed_policy = (!at_run_time.is_empty()).then(|| changed(code!(__policy)));
        } else if !at_run_time.is_empty() || policy.is_none() && !strategy.is_constant() {
            let changed = changed(base);
            settings.extend(code!(let __policy = #changed;));
            policy = Some(code!(&__policy));
        } else if strategy.is_constant() && profile.is_some() {
            policy = Some(code!(&__RETRY.policy));
        }
        if let Some(Written { value, .. }) = options.get(Key::Backoff) {
            let runtime = runtime.at(at(value));
            settings.extend(
                quote_spanned!(at(value)=> let mut __backoff = #runtime::Delays::backoff(#value);),
            );
        }
        settings.extend(time_options(options, runtime, constants)?);
        let profile = profile.map(|profile| profile.reference);
        let (is_function, is_method) = (signature.is_some(), is_method(signature));
        let generics = signature.map(|it| it.generics.clone()).unwrap_or_default();
        Ok(Self {
            settings,
            policy,
            changed_policy,
            profile,
            is_function,
            is_method,
            generics,
            family,
        })
    }
}

/// Declares the values of `timeout`, `hedge` and `deadline`.
fn time_options(
    options: &Options,
    runtime: Runtime<'_>,
    constants: &mut Constants,
) -> Result<TokenStream> {
    let mut settings = TokenStream::new();
    for key in [Key::Timeout, Key::Hedge, Key::Deadline] {
        let Some(option) = options.get(key) else { continue };
        let (name, written, kind) = (limit_name(option), &option.value, limit_type());
        let value = limit(written, runtime)?;
        settings.extend(if is_constant(written) {
            let value = constants.share(option.spec.name, &kind, value);
            code!(const #name: #kind = #value;)
        } else if key == Key::Deadline {
            code!(let #name = #written;)
        } else {
            code!(let #name = #value;)
        });
    }
    Ok(settings)
}

/// The constant or the variable that holds a time option's value.
pub(crate) fn limit_name(Written { spec, value, .. }: &Written) -> Ident {
    let name = if is_constant(value) { spec.name.to_uppercase() } else { spec.name.to_owned() };
    format_ident!("__{name}", span = at(value))
}

/// The constant `__RETRY`, and the item whose path tells where the function is.
fn declared_constant(
    policy: &TokenStream,
    setters: &TokenStream,
    options: &Options,
    signature: Option<&Signature>,
    runtime: Runtime<'_>,
) -> Result<TokenStream> {
    if let Some(Written { value: name @ Expr::Lit(ExprLit { lit, .. }), .. }) =
        options.get(Key::Name)
        && !matches!(lit, Lit::Str(_))
    {
        return Err(Error::new_spanned(name, r#"write this as in `name = "load_user"`"#));
    }
    let level =
        options.get(Key::Level).map(|option| level(&option.value)).transpose()?.map(|level| {
            let levels = runtime.public("LogLevel");
            code!(.level(#levels::#level))
        });
    let function = signature.map(|named| named.ident.unraw().to_string()).unwrap_or_default();
    // Without the variable, rustc would promote the value and evaluate it as a second constant.
    Ok(code! {
        enum __RetrySite {}
        const __RETRY: &#runtime::Declared = &{
            let __value = #runtime::Declared::new(
                #policy, ::core::module_path!(), #function, ::core::any::type_name::<__RetrySite>,
            ) #level #setters;
            __value
        };
    })
}

fn is_method(signature: Option<&Signature>) -> bool {
    signature.is_some_and(|signature| signature.receiver().is_some())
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
            let kind = limit_type();
            let limit = constants.share(spec.name, &kind, limit(value, runtime)?);
            Ok(code!({ const __RETRY_LIMIT: #kind = #limit; __RETRY_LIMIT }))
        }
        _ => limit(value, runtime),
    }
}

/// The function that gives a policy an option's value.
fn setter(Written { spec, name, value }: &Written, runtime: Runtime<'_>) -> TokenStream {
    let span = at(value);
    let function = format_ident!("with_{name}", span = span);
    let (root, hidden) = (runtime.root(span), runtime.at(span));
    match spec.key {
        Key::Multiplier | Key::Jitter => quote_spanned!(span=> #root::RetryPolicy::#function),
        _ => quote_spanned!(span=> #hidden::#function),
    }
}

fn limit_type() -> TokenStream {
    code!(::core::option::Option<::core::time::Duration>)
}
