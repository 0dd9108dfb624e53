//! Runs one attempt, and tells a success from a failure.

use crate::expand::call::Call;
use crate::model::options::{Key, Written};
use crate::tokens::{at, code};
use proc_macro2::TokenStream;
use quote::quote_spanned;

/// Statements that bind `__outcome`. The body is in an async block or a closure, so that `return`
/// and `?` end the attempt alone. With a deadline they also bind `__stop`, the reason to stop
/// whatever the failure is.
pub(crate) fn run(call: &Call<'_>, in_attempt: &TokenStream) -> TokenStream {
    let Call { options, runtime, body, .. } = call;
    let (block, result) = (&body.block, &body.result);
    let capture = call.bindings.all_copied.then(|| code!(move));
    if !call.is_async {
        let run = if options.catch_panics { code!(run_caught) } else { code!(run) };
        return code!(let __outcome = #runtime::#run::<#result>(#capture || { #in_attempt #block }););
    }
    let typed = call.typed();
    let mut future = code!(async #capture { #typed #in_attempt #block });
    if options.catch_panics {
        future = code!(#runtime::caught(#future));
    }
    let future = match (options.has(Key::Timeout), options.has(Key::Deadline)) {
        (false, false) => return code!(let __outcome = #future.await;),
        (true, false) => return code!(let __outcome = #runtime::limited(__timeout, #future).await;),
        (false, true) => code!(__clock.limited(#future)),
        (true, true) => code!(__clock.limited_to(__timeout, __elapsed, #future)),
    };
    code! {
        let __elapsed = __clock.elapsed_if(__step.has_retried());
        let mut __stop = __step.begin(&mut __ran, &#runtime::Plan {
            elapsed: __elapsed,
            deadline: ::core::option::Option::Some(__clock.length),
            ..*__RETRY
        }).err();
        let __outcome = if __stop.is_none() {
            #future.await
        } else {
            ::core::result::Result::Err(__clock.passed())
        };
    }
}

/// `__outcome` as a `Result` of the function's result and a `Failure`.
pub(crate) fn judged(call: &Call<'_>) -> TokenStream {
    let Call { options, runtime, .. } = call;
    let mut judged = call.outcome("judge", "__outcome");
    if let Some(satisfied) = call.hook(Key::Until, "__value") {
        let value = call.outcome("value", "__borrowed");
        judged = code! {{
            let __outcome = __outcome;
            let __borrowed = &__outcome;
            let __satisfied = match #value {
                ::core::option::Option::Some(__value) => #satisfied,
                ::core::option::Option::None => false,
            };
            #runtime::Failure::unless(__satisfied, #judged)
        }};
    }
    if options.catch_panics {
        judged = unwrapped(&judged, &code!(#runtime::Failure::Panic(__cut)));
    }
    let Some(error) = timeout_error(call) else { return judged };
    let mut failure = code!(#runtime::Failure::Made(#error));
    if options.has(Key::Deadline) {
        failure = code! {{
            __stop = #runtime::Deadline::stop(__cut);
            match __last.take_if(|_| __stop.is_some()) {
                ::core::option::Option::Some(__last) => __last,
                ::core::option::Option::None => #failure,
            }
        }};
    }
    unwrapped(&judged, &failure)
}

/// Takes off the `Result` in which a wrapper such as `limited` has put the outcome. The braces move
/// it whole, so that it is not held across a later await.
fn unwrapped(judged: &TokenStream, failure: &TokenStream) -> TokenStream {
    code! {
        match { __outcome } {
            ::core::result::Result::Ok(__outcome) => #judged,
            ::core::result::Result::Err(__cut) => ::core::result::Result::Err(#failure),
        }
    }
}

/// The function's error for the `TimedOut` in `__cut`.
fn timeout_error(call: &Call<'_>) -> Option<TokenStream> {
    let options = call.options;
    let span = at(&options.get(Key::Timeout).or(options.get(Key::Deadline))?.name);
    if let Some(Written { value, .. }) = options.get(Key::OnTimeout) {
        let make = call.tokens(value);
        return Some(quote_spanned!(at(value)=> (#make)()));
    }
    let runtime = call.runtime.at(span);
    Some(quote_spanned!(span=> #runtime::FromTimedOut::from_timed_out(__cut)))
}
