//! The code of the options that run after an attempt.

use crate::model::attribute::{Options, Written};
use crate::tokens::{Runtime, at, code};
use crate::words::rename_self;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::{Expr, ReturnType};

/// In all of this code `__outcome` is the attempt's result or, with `catch_panics`, a `Result` of
/// that and a panic.
pub(crate) struct Hooks<'a> {
    pub options: &'a Options,
    pub runtime: Runtime<'a>,
    /// The name that `self` has after an attempt, if it was moved.
    pub receiver: Option<&'a str>,
    /// Where a return type that is no `Result` is reported.
    pub result_span: Span,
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

    fn call(&self, hook: &Written, argument: &str) -> TokenStream {
        self.runtime.call(&hook.value, &self.tokens(&hook.value), argument)
    }

    /// The function's result, which resumes a caught panic.
    pub(crate) fn result(&self) -> TokenStream {
        let runtime = self.runtime;
        if self.options.catch_panics {
            code!(#runtime::resume(__outcome))
        } else {
            code!(__outcome)
        }
    }

    /// A `match` on the outcome, whose arms see `__value`, `__error` and `__panic`.
    fn matched(
        &self,
        value: &TokenStream,
        error: &TokenStream,
        panic: &TokenStream,
    ) -> TokenStream {
        let runtime = self.runtime.at(self.result_span);
        let view = if self.options.catch_panics {
            quote_spanned!(self.result_span=> #runtime::view(__result))
        } else {
            quote_spanned!(self.result_span=> #runtime::view(&__outcome))
        };
        let on_result = code! {
            match #view {
                ::core::result::Result::Ok(__value) => #value,
                ::core::result::Result::Err(__error) => #error,
            }
        };
        if !self.options.catch_panics {
            return on_result;
        }
        code! {
            match &__outcome {
                ::core::result::Result::Ok(__result) => #on_result,
                ::core::result::Result::Err(__panic) => #panic,
            }
        }
    }

    /// Returns from the function on a success, and is a `Failure` otherwise.
    pub(crate) fn failure(&self, site: &TokenStream) -> TokenStream {
        let (options, runtime, result) = (self.options, self.runtime, self.result());
        let refill = self.budget().map(|budget| code!(#runtime::refill(#budget);));
        let mut on_value = code!({ #refill __counts.succeeded(#site); return #result; });
        if let Some(until) = &options.until {
            let satisfied = self.call(until, "__value");
            on_value = code!(if #satisfied #on_value else { #runtime::UNSATISFIED });
        }
        let mut class = match &options.classify {
            Some(classify) => self.call(classify, "__error"),
            None => code!(#runtime::probe(__error).retry_class()),
        };
        if let Some(retry_if) = &options.retry_if {
            let allowed = self.call(retry_if, "__error");
            class = code!(if #allowed { #class } else { #runtime::ErrorClass::Permanent });
        }
        let on_error = code!(#runtime::Failure(#class, #runtime::probe(__error).retry_text()));
        self.matched(&on_value, &on_error, &code!(__panic.failure()))
    }

    /// The failure's text, found anew: a `Failure` cannot be sent across an await.
    pub(crate) fn text(&self) -> TokenStream {
        let runtime = self.runtime;
        let on_error = code!(#runtime::probe(__error).retry_text());
        self.matched(&code!(#runtime::UNSATISFIED.1), &on_error, &code!(__panic.failure().1))
    }

    /// An expression that coerces to `&RetryBudget`.
    pub(crate) fn budget(&self) -> Option<TokenStream> {
        let budget = &self.options.budget.as_ref()?.value;
        let tokens = self.tokens(budget);
        Some(quote_spanned!(at(budget)=> &(#tokens)))
    }

    /// Turns an attempt that timed out into one that failed.
    pub(crate) fn timed_out(&self, result: &TokenStream) -> Option<TokenStream> {
        let span = at(&self.options.timeout.as_ref()?.name);
        let error = if let Some(on_timeout) = &self.options.on_timeout {
            let make = self.tokens(&on_timeout.value);
            quote_spanned!(at(&on_timeout.value)=> (#make)())
        } else {
            let runtime = self.runtime.at(span);
            quote_spanned!(span=> #runtime::timed_out(__timed_out))
        };
        let runtime = self.runtime;
        let mut failed = code!(#runtime::from_error::<#result>(#error));
        if self.options.catch_panics {
            failed = code!(::core::result::Result::Ok(#failed));
        }
        Some(code! {
            let __outcome = match __outcome {
                ::core::result::Result::Ok(__outcome) => __outcome,
                ::core::result::Result::Err(__timed_out) => #failed,
            };
        })
    }

    pub(crate) fn on_retry(&self) -> Option<TokenStream> {
        let call = self.call(self.options.on_retry.as_ref()?, "__event");
        let none = code!(::core::option::Option::None);
        let error = self.matched(&none, &code!(::core::option::Option::Some(__error)), &none);
        // In a block, so that the event's borrow of the error ends before any await.
        Some(code!({
            let __event = &__counts.event(#error, __delay);
            let () = #call;
        }))
    }

    /// The function's result after giving up. `run` makes a block of code into an expression, as
    /// for an attempt.
    pub(crate) fn give_up(
        &self,
        is_async: bool,
        run: impl Fn(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let (runtime, result) = (self.runtime, self.result());
        let Some(Written { value: fallback, .. }) = &self.options.fallback else {
            return result;
        };
        // A closure literal is inlined: a call through `AsyncFnOnce` could not be spawned.
        let fallback = if let Expr::Closure(closure) = fallback {
            let (error, reason) =
                (self.tokens(&closure.inputs[0]), self.tokens(&closure.inputs[1]));
            let mut body = match &*closure.body {
                Expr::Block(block) if block.label.is_none() => spliced(&block.block),
                Expr::Async(future) if closure.asyncness.is_none() => spliced(&future.block),
                other => other.to_token_stream(),
            };
            if let ReturnType::Type(_, written) = &closure.output {
                body = code!(let __result: #written = { #body }; __result);
            }
            let body = self.tokens(&body);
            run(code!(let #error = __error; let #reason = __reason; #body))
        } else {
            let (span, callee) = (at(fallback), self.tokens(fallback));
            let awaited = is_async.then(|| quote_spanned!(span=> .await));
            quote_spanned!(span=> (#callee)(__error, __reason) #awaited)
        };
        code! {{
            let __error = match #runtime::take_error(#result) {
                ::core::result::Result::Ok(__result) => return __result,
                ::core::result::Result::Err(__error) => __error,
            };
            #fallback
        }}
    }
}

fn spliced(block: &syn::Block) -> TokenStream {
    let statements = &block.stmts;
    code!(#(#statements)*)
}
