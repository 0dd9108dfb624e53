//! The code that runs after an attempt, with the options' own code in it.

use crate::model::options::{Key, Options, Written};
use crate::model::shape::Body;
use crate::tokens::{Runtime, at, code};
use crate::words::rename_self;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::{Expr, ExprClosure, Ident, ReturnType};

/// In all of this code `__outcome` is what the attempt gave, and `__failure` is a `Failure`.
pub(crate) struct Hooks<'a> {
    pub options: &'a Options,
    pub runtime: Runtime<'a>,
    /// The name that `self` has after an attempt, if it was moved.
    pub receiver: Option<&'a str>,
    pub is_async: bool,
    pub body: &'a Body,
}

impl Hooks<'_> {
    /// The user's tokens, with `self` under its present name.
    pub(crate) fn tokens(&self, tokens: &impl ToTokens) -> TokenStream {
        let tokens = tokens.to_token_stream();
        match self.receiver {
            Some(name) => rename_self(tokens, name),
            None => tokens,
        }
    }

    fn call(&self, key: Key, argument: &str) -> Option<TokenStream> {
        let hook = &self.options.get(key)?.value;
        Some(self.runtime.call(hook, &self.tokens(hook), argument))
    }

    /// Calls a function of `Outcome`. A return type that is no `Result` fails here, so the call is
    /// placed on that type.
    fn outcome(&self, function: &str, argument: &str) -> TokenStream {
        let span = at(&self.body.written);
        let (function, argument) = (Ident::new(function, span), Ident::new(argument, span));
        let runtime = self.runtime.at(span);
        quote_spanned!(span=> #runtime::Outcome::#function(#argument))
    }

    /// A `Result` of the function's result and a `Failure`.
    pub(crate) fn judged(&self) -> TokenStream {
        let runtime = self.runtime;
        // Each wrapper around the attempt has put its outcome in a `Result` of its own.
        let unwrap = |inner: TokenStream, name: TokenStream, failure: TokenStream| {
            code! {
                match { __outcome } {
                    ::core::result::Result::Ok(__outcome) => #inner,
                    ::core::result::Result::Err(#name) => ::core::result::Result::Err(#failure),
                }
            }
        };
        let mut judged = self.outcome("judge", "__outcome");
        if self.options.catch_panics {
            judged = unwrap(judged, code!(__panic), code!(#runtime::Failure::Panic(__panic)));
        }
        if let Some(error) = self.timeout_error() {
            judged = unwrap(judged, code!(__timed_out), code!(#runtime::Failure::Error(#error)));
        }
        let Some(satisfied) = self.call(Key::Until, "__value") else { return judged };
        code! {{
            let __judged = #judged;
            let __satisfied = match #runtime::Failure::value(&__judged) {
                ::core::option::Option::Some(__value) => #satisfied,
                ::core::option::Option::None => false,
            };
            #runtime::Failure::unless(__satisfied, __judged)
        }}
    }

    /// The function's error for `__timed_out`.
    fn timeout_error(&self) -> Option<TokenStream> {
        let span = at(&self.options.get(Key::Timeout)?.name);
        if let Some(Written { value, .. }) = self.options.get(Key::OnTimeout) {
            let make = self.tokens(value);
            return Some(quote_spanned!(at(value)=> (#make)()));
        }
        let runtime = self.runtime.at(span);
        Some(quote_spanned!(span=> #runtime::FromTimedOut::from_timed_out(__timed_out)))
    }

    /// The failure's `ErrorClass`.
    pub(crate) fn class(&self) -> TokenStream {
        let (runtime, classes) = (self.runtime, self.runtime.public("ErrorClass"));
        let own = code!(#runtime::probe(&__failure).retry_class());
        let (classify, retry_if) =
            (self.call(Key::Classify, "__error"), self.call(Key::RetryIf, "__error"));
        let class = match (classify, retry_if) {
            (None, None) => return own,
            (Some(class), None) => class,
            (class, Some(allowed)) => {
                let class = class.unwrap_or(own);
                code!(if #allowed { #class } else { #classes::Permanent })
            }
        };
        code! {
            match __failure.error() {
                ::core::option::Option::Some(__error) => #class,
                ::core::option::Option::None => #classes::Transient,
            }
        }
    }

    /// The failure's `Text`. It is found anew for each use, as it cannot be sent across an await.
    pub(crate) fn text(&self) -> TokenStream {
        let runtime = self.runtime;
        code!(#runtime::probe(&__failure).retry_text())
    }

    /// An expression that coerces to `&RetryBudget`.
    pub(crate) fn budget(&self) -> Option<TokenStream> {
        let budget = &self.options.get(Key::Budget)?.value;
        let tokens = self.tokens(budget);
        Some(quote_spanned!(at(budget)=> &(#tokens)))
    }

    pub(crate) fn on_retry(&self) -> Option<TokenStream> {
        let call = self.call(Key::OnRetry, "__event")?;
        // In a block, so that the event's borrow of the error ends before any await.
        Some(code!({
            let __event = &__step.event(__failure.error(), __wait);
            let () = #call;
        }))
    }

    /// The failure as the function's result.
    pub(crate) fn last_result(&self) -> TokenStream {
        self.outcome("from_failure", "__failure")
    }

    /// The function's result after a stop for `__reason`.
    pub(crate) fn give_up(&self) -> TokenStream {
        let (runtime, result) = (self.runtime, self.last_result());
        let Some(Written { value: fallback, .. }) = self.options.get(Key::Fallback) else {
            return result;
        };
        let fallback = if let Expr::Closure(closure) = fallback {
            let statements = self.inlined(closure, &[code!(__error), code!(__reason)]);
            let (result, typed) = (&self.body.result, self.typed());
            if self.is_async {
                code!(async move { #typed #statements }.await)
            } else {
                code!(#runtime::run::<#result>(move || { #statements }))
            }
        } else {
            let (span, callee) = (at(fallback), self.tokens(fallback));
            let awaited = self.is_async.then(|| quote_spanned!(span=> .await));
            quote_spanned!(span=> (#callee)(__error, __reason) #awaited)
        };
        code! {{
            let __error = match __failure.for_fallback(__reason) {
                ::core::result::Result::Ok(__error) => __error,
                ::core::result::Result::Err(__failure) => return #result,
            };
            #fallback
        }}
    }

    /// A closure literal as statements, with `arguments` bound to its parameters. A call through
    /// `AsyncFnOnce` could not be spawned.
    fn inlined(&self, closure: &ExprClosure, arguments: &[TokenStream]) -> TokenStream {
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

    /// Gives an async block the result's type, which `?` and coercions in it need.
    pub(crate) fn typed(&self) -> TokenStream {
        let (runtime, result) = (self.runtime, &self.body.result);
        code!(if false { return #runtime::typed::<#result>(); })
    }
}

fn spliced(block: &syn::Block) -> TokenStream {
    let statements = &block.stmts;
    code!(#(#statements)*)
}
