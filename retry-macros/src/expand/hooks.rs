//! Runs the options' closures after a failure. Each is one statement about `__failure`.

use crate::expand::call::Call;
use crate::model::options::{Key, Written};
use crate::tokens::{at, code};
use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::Expr;

/// Makes the error of an attempt that was cut short or refused.
pub(crate) fn made_errors(call: &Call<'_>) -> TokenStream {
    let own = |key| {
        let value = &call.options.get(key)?.value;
        let make = call.tokens(value);
        Some(quote_spanned!(at(value)=> (#make)()))
    };
    let mut made = TokenStream::new();
    let first = |keys: &[Key]| keys.iter().find_map(|key| call.options.get(*key));
    if let Some(limit) = first(&[Key::Timeout, Key::Deadline, Key::Profile]) {
        let (span, runtime) = (at(&limit.name), call.runtime.at(at(&limit.name)));
        let converted = quote_spanned!(span=> #runtime::FromTimedOut::from_timed_out(__cut));
        let error = own(Key::OnTimeout).unwrap_or(converted);
        made.extend(code!(__failure.on_timeout(|__cut| #error);));
    }
    if let Some(breaker) = first(&[Key::Breaker, Key::Profile]) {
        let (span, runtime) = (at(&breaker.name), call.runtime.at(at(&breaker.name)));
        let converted = quote_spanned!(span=> #runtime::FromCircuitOpen::from_circuit_open());
        let error = own(Key::OnOpen).unwrap_or(converted);
        made.extend(code!(__failure.on_open(|| #error);));
    }
    made
}

/// `classify` and `retry_if`.
pub(crate) fn class(call: &Call<'_>) -> TokenStream {
    let hooks = [
        (code!(classify), classified(call)),
        (code!(retry_if), call.hook(Key::RetryIf, "__error")),
    ];
    let statements = hooks.into_iter().filter_map(|(method, answer)| {
        let answer = answer?;
        Some(code! {
            if let ::core::option::Option::Some(__error) = __failure.undecided() { __failure.#method(#answer); }
        })
    });
    statements.collect()
}

fn classified(call: &Call<'_>) -> Option<TokenStream> {
    let value = &call.options.get(Key::Classify)?.value;
    let is_ready_made = matches!(value, Expr::Path(path) if {
        let mut names = path.path.segments.iter().rev().map(|segment| segment.ident.to_string());
        names.next().is_some_and(|name| name == "io" || name.starts_with("reqwest"))
            && names.next().is_some_and(|module| module == "classify")
    });
    if !is_ready_made {
        return call.hook(Key::Classify, "__error");
    }
    // Passing the error through `Argument` gives a clear compile error if a ready-made classifier
    // is used on anyhow or a boxed error.
    let (span, runtime) = (at(value), call.runtime.at(at(value)));
    Some(quote_spanned! {span=> {
        let __classify = #value;
        __classify(#runtime::probe(&#runtime::Argument::new(&__classify, __error)).retry_argument())
    }})
}

/// Whether the option `cancel` has fired.
pub(crate) fn has_fired(call: &Call<'_>) -> Option<TokenStream> {
    let cancel = &call.options.get(Key::Cancel)?.value;
    let (span, runtime, cancel) = (at(cancel), call.runtime.at(at(cancel)), call.tokens(cancel));
    Some(quote_spanned!(span=> #runtime::has_fired(#cancel)))
}

/// Whether the call may stop during a wait or after it, and so keeps its failure until then.
pub(crate) fn waits_with_failure(call: &Call<'_>) -> bool {
    call.options.has_any(&[Key::Cancel, Key::Deadline, Key::Profile, Key::Limiter])
}

/// Statements that bind `__wait`, or return the function's result.
pub(crate) fn next(call: &Call<'_>) -> TokenStream {
    let (options, plan, some) =
        (call.options, call.whole_plan(), code!(::core::option::Option::Some));
    let mut hooks = TokenStream::new();
    if let Some(Written { value, .. }) = options.get(Key::Progress) {
        let progress = call.tokens(value);
        hooks
            .extend(quote_spanned!(at(value)=> __failure.progress(__progress.advance(#progress));));
    }
    if options.has(Key::Backoff) {
        hooks.extend(code!(__call.follow(#plan, &mut __backoff, &mut __failure);));
    }
    if let Some(delay) = call.hook(Key::NextDelay, "__event") {
        let plan = call.plan_with(&[Key::Breaker, Key::Limiter]);
        hooks.extend(code! {
            let __event = __call.proposal(#plan, &mut __failure);
            if let #some(__event) = &{ __event } { let __delay: ::core::time::Duration = #delay; __failure.set_delay(__delay); }
        });
    }
    if let Some(has_fired) = has_fired(call) {
        hooks.extend(code!(if __call.would_retry(#plan, &mut __failure) { __failure.cancel_if(#has_fired); }));
    }
    if let Some(on_retry) = on_retry(call) {
        let bare = call.plan_with(&[]);
        hooks.extend(code! {{
            let __event = __call.retry(#plan, &mut __failure);
            let __error = if let #some(__event) = &__event { #on_retry } else { ::core::option::Option::None };
            __call.abort(#bare, &mut __failure, __error);
        };});
    }
    hooks.extend(options.context.is_some().then(|| code!(__history.failed(&__failure);)));
    let mut next = code!(__call.next(#plan, &mut __failure));
    if waits_with_failure(call) {
        let plan = call.plan_with(&[Key::Limiter]);
        let wait = options.get(Key::Cancel).map_or(code!(__wait.await), |Written { value, .. }| {
            let (runtime, cancel) = (call.runtime.at(at(value)), call.tokens(value));
            quote_spanned!(at(value)=> __failure.cancel_if(#runtime::cancellable(__wait, #cancel).await))
        });
        let unneeded = (options.has_any(&[Key::Profile, Key::Limiter])
            && !options.has(Key::Cancel))
        .then(|| code!(__call.drop_if_unneeded(#plan, &mut __failure);));
        let queued = options
            .has_any(&[Key::Limiter, Key::Profile])
            .then(|| code!(let __wait = __call.wait_and_queue(#plan, __wait);));
        hooks.extend(
            code!(let __wait = #next; if let #some(__wait) = __wait { #unneeded #queued #wait; }),
        );
        let plan = call.plan_with(&[Key::Name]);
        next = code!(__call.resume(#plan, &mut __failure));
    }
    let give_up = give_up(call);
    code!(#hooks let #some(__wait) = #next else { #give_up };)
}

fn on_retry(call: &Call<'_>) -> Option<TokenStream> {
    let option @ Written { value, .. } = call.options.get(Key::OnRetry)?;
    let (span, runtime) = (at(value), call.runtime.at(at(value)));
    let (Expr::Closure(closure), true) = (value, option.is_async()) else {
        let hook = call.hook(Key::OnRetry, "__event");
        // The hook may be `|_| todo!()`.
        let allow = code!(#[allow(clippy::diverging_sub_expression)]);
        return Some(
            quote_spanned!(span=> #allow let __error = #runtime::Unit::error(#hook); __error),
        );
    };
    let captures = call.tokens(&call.bindings.lent_to_on_retry);
    let statements = call.inlined(closure, &[code!(__event)]);
    let future = quote_spanned!(span=> async { #captures #statements });
    Some(if call.options.has_any(&[Key::Deadline, Key::Profile]) {
        quote_spanned!(span=> __call.until_deadline(#future).await.and_then(#runtime::Unit::error))
    } else {
        quote_spanned!(span=> #runtime::Unit::error(#future.await))
    })
}

/// Statements that return the function's result.
fn give_up(call: &Call<'_>) -> TokenStream {
    let map_err = call.options.get(Key::MapErr).map(|Written { value, .. }| {
        let map = call.tokens(value);
        quote_spanned!(at(value)=> let __stop = __call.stop_event(&__failure); let __failure = __failure.map_err(__stop, #map);)
    });
    let (last, other) =
        (call.returned(&code!(__failure.into_result())), call.returned(&code!(__result)));
    let Some(fallback) = fallback(call) else {
        return code!(#map_err #last);
    };
    code! {
        #map_err
        let (__error, __reason) = match __failure.for_fallback() {
            ::core::result::Result::Ok(__given) => __given,
            ::core::result::Result::Err(__result) => #other,
        };
        return #fallback
    }
}

fn fallback(call: &Call<'_>) -> Option<TokenStream> {
    let fallback = &call.options.get(Key::Fallback)?.value;
    let Expr::Closure(closure) = fallback else {
        let (span, callee) = (at(fallback), call.tokens(fallback));
        let awaited = call.is_async.then(|| quote_spanned!(span=> .await));
        return Some(quote_spanned!(span=> (#callee)(__error, __reason) #awaited));
    };
    let statements = call.inlined(closure, &[code!(__error), code!(__reason)]);
    let (runtime, result, typed) = (call.runtime, &call.body.result, call.typed());
    // A function's arguments are its own to move. The variables around an expression are not.
    let capture = call.plan.is_function.then(|| code!(move));
    Some(if call.is_async {
        code!(async #capture { #typed #statements }.await)
    } else {
        code!(#runtime::run::<#result>(#capture || { #statements }))
    })
}
