//! All that is known about the code to retry, and the pieces that every part of the loop uses.
//!
//! In the generated code `__step` is the `Step`, `__outcome` is what an attempt gave, and
//! `__failure` is that outcome as a `Failure`.

use crate::expand::plan::Plan;
use crate::model::bindings::Bindings;
use crate::model::options::{Key, Options};
use crate::model::shape::Body;
use crate::tokens::{Runtime, at, code};
use crate::words::rename_self;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::{Expr, ExprClosure, Ident, ReturnType};

pub(crate) struct Call<'a> {
    pub options: &'a Options,
    pub runtime: Runtime<'a>,
    pub plan: &'a Plan,
    pub bindings: &'a Bindings,
    pub body: &'a Body,
    pub is_async: bool,
    /// The name that `self` has ahead of the loop, if it has another.
    pub outer_receiver: Option<&'a str>,
    /// The name that `self` has after an attempt, if it has another.
    pub receiver: Option<&'a str>,
}

/// A part of the runtime's `Plan` that is no constant, and so is filled in only where it is needed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Budget,
    Breaker,
    Time,
    Name,
    Type,
}

impl Call<'_> {
    /// The user's tokens, with `self` under the name that it has after an attempt.
    pub(crate) fn tokens(&self, tokens: &impl ToTokens) -> TokenStream {
        renamed(tokens, self.receiver)
    }

    /// Calls an option's closure or function on the reference in the variable `argument`.
    pub(crate) fn hook(&self, key: Key, argument: &str) -> Option<TokenStream> {
        let hook = &self.options.get(key)?.value;
        Some(self.runtime.call(hook, &self.tokens(hook), argument))
    }

    /// Calls a function of `Outcome`. A return type that is no `Result` fails here, so the call is
    /// placed on that type.
    pub(crate) fn outcome(&self, function: &str, argument: &str) -> TokenStream {
        let span = self.body.span;
        let (function, runtime) = (Ident::new(function, span), self.runtime.at(span));
        let argument = Ident::new(argument, span);
        quote_spanned!(span=> #runtime::Outcome::#function(#argument))
    }

    /// The failure's `Text`. It is made anew for each use, because it is not `Send` and so must not
    /// be held across an await.
    pub(crate) fn text(&self) -> TokenStream {
        let runtime = self.runtime;
        code!(#runtime::probe(&__failure).retry_text())
    }

    /// Gives an async block the result's type, which `?` and coercions in it need.
    pub(crate) fn typed(&self) -> TokenStream {
        let (runtime, result) = (self.runtime, &self.body.result);
        code!(if false { return #runtime::typed::<#result>(); })
    }

    /// A `&RetryPolicy`.
    pub(crate) fn policy(&self) -> TokenStream {
        self.plan.policy.clone().unwrap_or_else(|| code!(__RETRY.policy))
    }

    /// The time since the call began, if anything needs it.
    pub(crate) fn elapsed(&self) -> Option<TokenStream> {
        let is_timed = self.plan.timed || self.options.has_any(&[Key::Deadline, Key::MapErr]);
        is_timed.then(|| code!(__clock.elapsed()))
    }

    /// Whether the step is asked ahead of each attempt. Its answer is `__attempt`.
    pub(crate) fn is_gated(&self) -> bool {
        self.options.has_any(&[Key::Deadline, Key::Breaker, Key::Hedge])
    }

    /// Whether the option `cancel` has fired.
    pub(crate) fn is_cancelled(&self) -> Option<TokenStream> {
        let cancel = &self.options.get(Key::Cancel)?.value;
        let (span, runtime, cancel) =
            (at(cancel), self.runtime.at(at(cancel)), self.tokens(cancel));
        let has_fired = quote_spanned!(span=> #runtime::has_fired(#cancel));
        if !self.options.has(Key::Hedge) {
            return Some(has_fired);
        }
        // A signal that stops a hedge from starting does not end the call, and may fire only once.
        // So the call remembers that it has fired.
        Some(code!(({ __has_fired = __has_fired || #has_fired; __has_fired })))
    }

    /// A `RetryContext` for the attempt that is about to begin.
    pub(crate) fn context(&self) -> TokenStream {
        let mut previous = code!(__previous);
        if self.options.has(Key::Hedge) {
            previous = code!(::core::clone::Clone::clone(&#previous));
        }
        let policy = self.policy();
        code!(__step.context(&__RETRY.reporter, #policy, #previous))
    }

    /// Whether the option `name` has to be evaluated.
    pub(crate) fn is_named_at_run_time(&self) -> bool {
        self.options.get(Key::Name).is_some_and(|name| !matches!(name.value, Expr::Lit(_)))
    }

    /// Whether the call can retry although nothing went wrong: after a value that `until` refused,
    /// or as a hedge.
    pub(crate) fn may_be_routine(&self) -> bool {
        self.options.has_any(&[Key::Until, Key::Hedge])
    }

    /// A `&Plan`: the constant, with the policy and these parts filled in.
    pub(crate) fn plan(&self, parts: &[Part]) -> TokenStream {
        let (runtime, some) = (self.runtime, code!(::core::option::Option::Some));
        let borrowed = |key| {
            let value = &self.options.get(key)?.value;
            let tokens = self.tokens(value);
            Some(quote_spanned!(at(value)=> ::core::option::Option::Some(&(#tokens))))
        };
        let mut fields = Vec::new();
        fields.extend(self.plan.policy.as_ref().map(|policy| code!(policy: #policy)));
        if parts.contains(&Part::Budget) {
            fields.extend(borrowed(Key::Budget).map(|budget| code!(budget: #budget)));
        }
        if parts.contains(&Part::Breaker) {
            fields.extend(borrowed(Key::Breaker).map(|breaker| code!(breaker: #breaker)));
        }
        if parts.contains(&Part::Time) {
            fields.extend(self.elapsed().map(|elapsed| code!(elapsed: #elapsed)));
            fields.extend(
                self.options.has(Key::Deadline).then(|| code!(deadline: #some(__clock.length))),
            );
        }
        let mut site = Vec::new();
        if parts.contains(&Part::Name) && self.is_named_at_run_time() {
            site.extend(borrowed(Key::Name).map(|name| code!(name: #name)));
        }
        if parts.contains(&Part::Type) && self.plan.is_method {
            site.push(code!(place: #runtime::Place::Method(::core::any::type_name::<Self>)));
        }
        if !site.is_empty() {
            fields.push(code!(reporter: #runtime::Site { #(#site,)* ..__RETRY.reporter }));
        }
        if fields.is_empty() {
            code!(__RETRY)
        } else {
            code!(&#runtime::Plan { #(#fields,)* ..*__RETRY })
        }
    }

    /// A closure literal as statements, with `arguments` bound to its parameters. It is inlined
    /// because a future that calls it through `AsyncFnOnce` could not be spawned.
    pub(crate) fn inlined(&self, closure: &ExprClosure, arguments: &[TokenStream]) -> TokenStream {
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

fn spliced(block: &syn::Block) -> TokenStream {
    let statements = &block.stmts;
    code!(#(#statements)*)
}
