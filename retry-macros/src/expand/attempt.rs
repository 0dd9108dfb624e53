//! Runs one attempt, and tells a success from a failure.

use crate::expand::call::{Call, Part};
use crate::model::options::{Key, Written};
use crate::tokens::{at, code};
use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;

/// Statements that bind `__attempt`, the step's answer to whether the attempt may run.
pub(crate) fn begin(call: &Call<'_>) -> Option<TokenStream> {
    let runtime = call.runtime;
    let (mut plan, mut elapsed) = (call.plan(&[Part::Breaker]), None);
    if call.options.has(Key::Deadline) {
        elapsed = Some(code!(let __elapsed = __clock.elapsed_if(__step.has_retried());));
        let deadline = code!(::core::option::Option::Some(__clock.length));
        plan = code!(&#runtime::Plan { elapsed: __elapsed, deadline: #deadline, ..*#plan });
    }
    call.is_gated().then(|| code!(#elapsed let mut __attempt = __step.begin(&mut __ran, #plan);))
}

/// One attempt: its future, or in blocking code its result. The body is in an async block or a
/// closure, so that `return` and `?` end only the attempt and not the whole call.
pub(crate) fn work(call: &Call<'_>, in_attempt: &TokenStream) -> TokenStream {
    let Call { options, runtime, body, .. } = call;
    let (block, result) = (&body.block, &body.result);
    let capture = call.bindings.all_copied.then(|| code!(move));
    if !call.is_async {
        let run = if options.catch_panics { code!(run_caught) } else { code!(run) };
        return code!(#runtime::#run::<#result>(#capture || { #in_attempt #block }));
    }
    let typed = call.typed();
    let mut future = code!(async #capture { #typed #in_attempt #block });
    if options.catch_panics {
        future = code!(#runtime::caught(#future));
    }
    match (options.has(Key::Timeout), options.has(Key::Deadline)) {
        (false, false) => future,
        (true, false) => code!(#runtime::limited(__timeout, #future)),
        (false, true) => code!(__clock.limited(#future)),
        (true, true) => code!(__clock.limited_to(__timeout, __elapsed, #future)),
    }
}

/// A statement that binds `__outcome`: the value of `run`, unless the attempt was refused.
pub(crate) fn outcome(call: &Call<'_>, mut run: TokenStream) -> TokenStream {
    let (ok, err) = (code!(::core::result::Result::Ok), code!(::core::result::Result::Err));
    if call.options.has(Key::Deadline) {
        run = code!(if __attempt.stop.is_none() { #run } else { #err(__clock.passed()) });
    }
    if call.options.has(Key::Breaker) {
        let open = call.runtime.public("CircuitOpen");
        run = code!(if __attempt.is_circuit_open() { #err(#open) } else { #ok(#run) });
    }
    code!(let __outcome = #run;)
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
    if let Some(limit) = options.get(Key::Timeout).or(options.get(Key::Deadline)) {
        let convert = |span| quote_spanned!(span=> FromTimedOut::from_timed_out(__cut));
        let mut failure = made(call, limit, Key::OnTimeout, convert);
        if options.has(Key::Deadline) {
            failure = code! {{
                __attempt.stop = #runtime::Deadline::stop(__cut);
                match __last.take_if(|_| __attempt.stop.is_some()) {
                    ::core::option::Option::Some(__last) => __last,
                    ::core::option::Option::None => #failure,
                }
            }};
        }
        judged = unwrapped(&judged, &failure);
    }
    if let Some(breaker) = options.get(Key::Breaker) {
        let convert = |span| quote_spanned!(span=> FromCircuitOpen::from_circuit_open());
        judged = unwrapped(&judged, &made(call, breaker, Key::OnOpen, convert));
    }
    judged
}

/// Takes off the `Result` in which a wrapper such as `limited` has put the outcome. The braces move
/// `__outcome` as a whole, so that the variable is not held across a later await.
fn unwrapped(judged: &TokenStream, failure: &TokenStream) -> TokenStream {
    code! {
        match { __outcome } {
            ::core::result::Result::Ok(__outcome) => #judged,
            ::core::result::Result::Err(__cut) => ::core::result::Result::Err(#failure),
        }
    }
}

/// The failure of an attempt that the option `cause` has ended or refused. Its error comes from the
/// option `maker`, or else from the runtime's function that `convert` calls.
fn made(
    call: &Call<'_>,
    cause: &Written,
    maker: Key,
    convert: impl Fn(Span) -> TokenStream,
) -> TokenStream {
    let error = if let Some(Written { value, .. }) = call.options.get(maker) {
        let make = call.tokens(value);
        quote_spanned!(at(value)=> (#make)())
    } else {
        let span = at(&cause.name);
        let (runtime, convert) = (call.runtime.at(span), convert(span));
        quote_spanned!(span=> #runtime::#convert)
    };
    let runtime = call.runtime;
    code!(#runtime::Failure::Made(#error))
}
