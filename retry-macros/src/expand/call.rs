//! All that is known about the code to retry, and how generated code names the call's settings.

use crate::expand::plan::Plan;
use crate::expand::shared::Evaluated;
use crate::model::bindings::Bindings;
use crate::model::options::{Key, Options, Written};
use crate::model::parameters::ErrorType;
use crate::model::result::for_signature;
use crate::model::shape::Body;
use crate::model::shared;
use crate::tokens::{Runtime, at, code};
use crate::words::rename_self;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::{Expr, ExprClosure, ReturnType, Stmt};

pub(crate) struct Call<'a> {
    pub options: &'a Options,
    pub runtime: Runtime<'a>,
    pub plan: &'a Plan,
    pub bindings: &'a Bindings,
    pub body: &'a Body,
    pub error: ErrorProbe,
    pub is_async: bool,
    /// The name that `self` has ahead of the loop, if it has another.
    pub outer_receiver: Option<&'a str>,
    /// The name that `self` has inside the loop, if it has another.
    pub receiver: Option<&'a str>,
}

/// How generated code finds out about the error's type.
pub(crate) struct ErrorProbe {
    pub written: ErrorType,
    /// The function that makes a probe.
    pub probe: TokenStream,
}

impl ErrorProbe {
    pub(crate) fn new(body: &Body, plan: &Plan, runtime: Runtime<'_>) -> Self {
        let result = syn::parse2(body.result.clone()).ok();
        let written =
            result.as_ref().map_or(ErrorType::Unknown, |it| ErrorType::of(it, &plan.generics));
        // Only rustc can see whether an alias elides a lifetime.
        let may_elide = matches!(written, ErrorType::Named | ErrorType::Unknown);
        let probe = match result.filter(|_| may_elide).and_then(for_signature) {
            Some(result) => code!(#runtime::probe_as::<fn(&()) -> #result, _>),
            None => code!(#runtime::probe),
        };
        Self { written, probe }
    }
}

impl Call<'_> {
    /// The user's tokens, with `self` under the name that it has inside the loop.
    pub(crate) fn tokens(&self, tokens: &impl ToTokens) -> TokenStream {
        renamed(tokens, self.receiver)
    }

    /// Calls an option's closure or function on the reference in the variable `argument`.
    pub(crate) fn hook(&self, key: Key, argument: &str) -> Option<TokenStream> {
        let hook = &self.options.get(key)?.value;
        Some(self.runtime.call(hook, &self.tokens(hook), argument))
    }

    /// Gives an async block the result's type, which `?` and coercions in it need.
    pub(crate) fn typed(&self) -> TokenStream {
        let (runtime, result) = (self.runtime, &self.body.result);
        code!(if false { return #runtime::typed::<#result>(); })
    }

    /// Returns a `Result` as the function's own type. Another type fails here as it does wherever
    /// `Outcome` is named, and with one span that is one error.
    pub(crate) fn returned(&self, result: &TokenStream) -> TokenStream {
        if !self.plan.is_function || self.body.result.to_string() == "_" {
            return code!(return #result);
        }
        let runtime = self.runtime.at(self.body.span);
        quote_spanned!(self.body.span=> return #runtime::Outcome::from_result(#result))
    }

    /// The policy, if a plain call has to be told it. It is a `&RetryPolicy`.
    pub(crate) fn plain_policy(&self) -> Option<TokenStream> {
        let own =
            || self.plan.policy.as_ref().map_or(code!(&__RETRY.policy), |own| self.tokens(own));
        (!self.options.are_guarded()).then(own)
    }

    /// What the call is given at each step: its guards, or for a plain call its plan. It is written
    /// out at each use, so that the code in between may change what it borrows.
    pub(crate) fn given(&self) -> TokenStream {
        self.tokens(&self.given_ahead())
    }

    /// The same, with `self` under its own name.
    pub(crate) fn given_ahead(&self) -> TokenStream {
        let runtime = self.runtime;
        if !self.options.are_guarded() {
            let policy = self.plan.policy.as_ref().map(|own| code!(.policy(#own)));
            let owner = self.plan.is_method.then(|| code!(.method_of::<Self>()));
            let is_constant = policy.is_none() && owner.is_none();
            return if is_constant { code!(__RETRY) } else { code!(__RETRY.plan() #policy #owner) };
        }
        let mut guards = match (&self.plan.profile, self.options.get(Key::Profile)) {
            (Some(profile), Some(option)) => {
                let runtime = runtime.at(at(&option.value));
                quote_spanned!(at(&option.value)=> #runtime::profile(#profile).guards())
            }
            _ => code!(#runtime::Guards::NONE),
        };
        for (option, Evaluated { reference, .. }) in self.own_guards() {
            let (span, mut method) = (at(&option.value), option.name.clone());
            method.set_span(span);
            guards.extend(quote_spanned!(span=> .#method(#reference)));
        }
        guards
    }

    /// The guards that are options of their own, and not those of a profile.
    pub(crate) fn own_guards(&self) -> impl Iterator<Item = (&Written, Evaluated)> {
        let options =
            shared::written(self.options).filter(|option| option.spec.key != Key::Profile);
        options.map(|option| (option, Evaluated::new(option, self.runtime)))
    }

    /// A closure literal as statements, with `arguments` bound to its parameters. It is inlined
    /// because a future that calls it through `AsyncFnOnce` could not be spawned.
    pub(crate) fn inlined(&self, closure: &ExprClosure, arguments: &[TokenStream]) -> TokenStream {
        let spliced = |block: &syn::Block| block.stmts.iter().map(Stmt::to_token_stream).collect();
        let mut body = match &*closure.body {
            Expr::Block(block) if block.label.is_none() => spliced(&block.block),
            Expr::Async(future) if closure.asyncness.is_none() => spliced(&future.block),
            other => other.to_token_stream(),
        };
        if let ReturnType::Type(_, written) = &closure.output {
            body = code!(let __result: #written = { #body }; __result);
        }
        let parameters = closure.inputs.iter();
        self.tokens(&code!(#(let #parameters = #arguments;)* #body))
    }
}

pub(crate) fn renamed(tokens: &impl ToTokens, receiver: Option<&str>) -> TokenStream {
    let tokens = tokens.to_token_stream();
    match receiver {
        Some(name) => rename_self(tokens, name),
        None => tokens,
    }
}
