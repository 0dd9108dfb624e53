//! All that is known about the code to retry, and how generated code names the call's settings.

use crate::expand::plan::{Plan, limit_name};
use crate::model::bindings::Bindings;
use crate::model::options::{Key, Options};
use crate::model::shape::Body;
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
    pub is_async: bool,
    /// The name that `self` has ahead of the loop, if it has another.
    pub outer_receiver: Option<&'a str>,
    /// The name that `self` has inside the loop, if it has another.
    pub receiver: Option<&'a str>,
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

    /// A `&RetryPolicy`.
    pub(crate) fn policy(&self) -> TokenStream {
        self.plan.policy.as_ref().map_or_else(|| code!(&__RETRY.policy), |own| self.tokens(own))
    }

    /// A `Plan` with all that follows an attempt needs.
    pub(crate) fn whole_plan(&self) -> TokenStream {
        self.plan_with(&[Key::Budget, Key::Breaker, Key::Limiter, Key::Name])
    }

    /// A `Plan` with the values of these options. It is written out at each use, so that the code
    /// in between may change what it borrows.
    pub(crate) fn plan_with(&self, keys: &[Key]) -> TokenStream {
        let mut plan = code!(__RETRY.plan());
        plan.extend(
            self.plan.profile.as_ref().map(|profile| self.tokens(&code!(.profile(#profile)))),
        );
        if self.plan.policy.is_some() {
            let policy = self.policy();
            plan.extend(code!(.policy(#policy)));
        }
        for option in keys.iter().filter_map(|key| self.options.get(*key)) {
            let (span, mut method) = (at(&option.value), option.name.clone());
            method.set_span(span);
            let value = match option.spec.key {
                Key::Timeout => limit_name(option).into_token_stream(),
                _ if matches!(option.value, Expr::Reference(_) | Expr::Lit(_)) => {
                    self.tokens(&option.value)
                }
                _ => {
                    let value = self.tokens(&option.value);
                    quote_spanned!(span=> &(#value))
                }
            };
            plan.extend(quote_spanned!(span=> .#method(#value)));
        }
        plan.extend(self.plan.declaration.as_ref().map(|name| code!(.declared_by(&#name))));
        plan.extend(self.plan.is_method.then(|| code!(.method_of::<Self>())));
        plan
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
