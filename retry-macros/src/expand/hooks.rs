//! Runs the options' closures after a failure. The runtime's driver asks for one at a time, so each is
//! an arm of one `match`, and nothing here knows their order.

use crate::expand::call::Call;
use crate::expand::trial;
use crate::model::options::{Key, Written};
use crate::tokens::{at, code};
use crate::words::Words;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::{Expr, Pat};

/// The arms for those of these steps that have statements.
fn arms<const N: usize>(call: &Call<'_>, steps: [(&str, Option<TokenStream>); N]) -> TokenStream {
    let arms = steps.into_iter().filter_map(|(step, statements)| {
        let (runtime, step) = (call.runtime, Ident::new(step, Span::mixed_site()));
        statements.map(|statements| code!(#runtime::Step::#step => { #statements }))
    });
    arms.collect()
}

/// The arms that judge one attempt. Under `hedge` they run for each of the two.
pub(crate) fn judging_arms(call: &Call<'_>) -> TokenStream {
    let about_error = |method: TokenStream, answer: Option<TokenStream>| {
        answer.map(|answer| code! {
            if let ::core::option::Option::Some(__error) = __failure.undecided() { __failure.#method(#answer); }
        })
    };
    arms(
        call,
        [
            ("MakeError", Some(made_errors(call)).filter(|made| !made.is_empty())),
            ("Classify", about_error(code!(classify), classified(call))),
            ("RetryIf", about_error(code!(retry_if), call.hook(Key::RetryIf, "__error"))),
        ],
    )
}

/// The loop that takes `__failure` through its steps. It returns the function's result, or else it
/// waits or binds `__wait`.
pub(crate) fn steps(call: &Call<'_>, judging: &TokenStream) -> TokenStream {
    let options = call.options;
    let progress = options.get(Key::Progress).map(|Written { value, .. }| {
        let progress = call.tokens(value);
        quote_spanned!(at(value)=> __failure.progress(__progress.advance(#progress));)
    });
    let next_delay = call.hook(Key::NextDelay, "__event").map(|delay| {
        let event = event(call, Key::NextDelay);
        code! {
            let __delay: ::core::time::Duration = { let __event = &#event; #delay };
            __failure.set_delay(__delay);
        }
    });
    let on_retry = on_retry(call).map(|hook| {
        let event = event(call, Key::OnRetry);
        code! {
            let __error = { let __event = &#event; #hook };
            __failure.abort(__error);
        }
    });
    let others = arms(
        call,
        [
            ("Progress", progress),
            (
                "Backoff",
                options.has(Key::Backoff).then(|| code!(__failure.backoff(&mut __backoff);)),
            ),
            ("NextDelay", next_delay),
            ("Cancel", has_fired(call).map(|has_fired| code!(__failure.cancel_if(#has_fired);))),
            ("OnRetry", on_retry),
            ("Wait", (!options.is_once).then(|| wait(call))),
            ("Retry", (waits_with_failure(call) && !options.is_once).then(|| code!(break;))),
            ("Stop", Some(give_up(call))),
        ],
    );
    let (given, heed) =
        (call.given(), options.context.is_some().then(|| code!(__failure.heed(__context);)));
    let steps = code!(loop { #heed match __call.next(#given, &mut __failure) { #judging #others _ => {} } });
    if options.is_once {
        steps
    } else if waits_with_failure(call) {
        code!(#steps;)
    } else {
        code!(let __wait = #steps;)
    }
}

/// What the option `next_delay` or `on_retry` is given.
fn event(call: &Call<'_>, key: Key) -> TokenStream {
    let wants_value = |hook: &Written| {
        let Expr::Closure(closure) = &hook.value else { return true };
        match closure.inputs.first() {
            // A function's argument derefs to a `RetryEvent`, but that of a closure does not.
            Some(Pat::Type(typed)) => typed.ty.to_token_stream().to_string().contains("ValueEvent"),
            // A future that holds the value could be spawned only if that is `Sync`.
            _ => !hook.is_async() || Words::of(closure.to_token_stream()).has(".value"),
        }
    };
    let has_value = call.options.has_any(&[Key::ClassifyOk, Key::Until]);
    if has_value && call.options.get(key).is_some_and(wants_value) {
        code!(__failure.value_event())
    } else {
        code!(__failure.event())
    }
}

/// Gives the call the option `name`, the first time that it has something to report.
pub(crate) fn name(call: &Call<'_>) -> Option<TokenStream> {
    let value = &call.options.get(Key::Name)?.value;
    let (span, name) = (at(value), call.tokens(value));
    let name = if let Expr::Reference(_) | Expr::Lit(_) = value {
        name
    } else {
        quote_spanned!(span=> &(#name))
    };
    Some(quote_spanned!(span=> if __call.needs_name() { __call.name(#name); }))
}

/// Makes the error of an attempt that was cut short or refused.
fn made_errors(call: &Call<'_>) -> TokenStream {
    let timed_out = time_limit(call).map(|limit| timeout_error(call, limit, "FromTimedOut"));
    let mut made = timed_out
        .map_or_else(TokenStream::new, |error| code!(__failure.on_timeout(|__cut| #error);));
    if let Some(breaker) = call.options.first(&[Key::Breaker, Key::Profile]) {
        let (span, runtime) = (at(&breaker.name), call.runtime.at(at(&breaker.name)));
        let converted = quote_spanned!(span=> #runtime::FromCircuitOpen::from_circuit_open());
        let error = own_error(call, Key::OnOpen).unwrap_or(converted);
        made.extend(code!(__failure.on_open(|| #error);));
    }
    made
}

fn time_limit<'a>(call: &Call<'a>) -> Option<&'a Written> {
    call.options.first(&[Key::Timeout, Key::Deadline, Key::Profile])
}

/// The error for the `TimedOut` in `__cut`. If there is no way to make it, rustc gives the wording of
/// the trait `from`, and points at `option`.
fn timeout_error(call: &Call<'_>, option: &Written, from: &str) -> TokenStream {
    let span = at(&option.name);
    let (runtime, from) = (call.runtime.at(span), Ident::new(from, span));
    own_error(call, Key::OnTimeout)
        .unwrap_or(quote_spanned!(span=> #runtime::#from::from_timed_out(__cut)))
}

fn own_error(call: &Call<'_>, key: Key) -> Option<TokenStream> {
    let value = &call.options.get(key)?.value;
    let make = call.tokens(value);
    Some(quote_spanned!(at(value)=> (#make)()))
}

fn classified(call: &Call<'_>) -> Option<TokenStream> {
    let value = &call.options.get(Key::Classify)?.value;
    let is_ready_made = matches!(value, Expr::Path(path) if {
        let mut names = path.path.segments.iter().rev().map(|segment| segment.ident.to_string());
        names.next().is_some_and(|name| ["io", "sqlx", "ureq"].contains(&&*name) || name.starts_with("reqwest"))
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

fn wait(call: &Call<'_>) -> TokenStream {
    let history = call.options.context.is_some().then(|| code!(__history.failed(&mut __failure);));
    let wait = match (call.options.are_guarded(), call.is_async, call.given()) {
        (true, true, guards) => code!(__call.wait(#guards, &mut __failure)),
        (true, false, _) => code!(__call.blocking_wait(&__failure)),
        (false, ..) => code!(__call.wait(&__failure)),
    };
    if !waits_with_failure(call) {
        return code!(#history break #wait;);
    }
    let Some(Written { value, .. }) = call.options.get(Key::Cancel) else {
        return code!(#history #wait.await;);
    };
    let (runtime, cancel) = (call.runtime.at(at(value)), call.tokens(value));
    let awaited = quote_spanned!(at(value)=> #runtime::cancellable(__wait, #cancel).await);
    let after_fault = trial::wait_without_cancel(call);
    code!(#history let __wait = #wait; #after_fault __failure.cancel_if(#awaited);)
}

fn on_retry(call: &Call<'_>) -> Option<TokenStream> {
    let option @ Written { value, .. } = call.options.get(Key::OnRetry)?;
    let (span, runtime) = (at(value), call.runtime.at(at(value)));
    let (Expr::Closure(closure), true) = (value, option.is_async()) else {
        let hook = call.hook(Key::OnRetry, "__event");
        return Some(quote_spanned!(span=> #runtime::Unit::error(#hook)));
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
    let unless_done = call.options.get(Key::Until).map(|until| {
        // Beside a time limit, an error that cannot be made is reported once.
        let error = match time_limit(call) {
            Some(limit) => timeout_error(call, limit, "FromTimedOut"),
            None => timeout_error(call, until, "FromPoll"),
        };
        code!(__failure.unless_done(|__cut| #error);)
    });
    let map_err = call.options.get(Key::MapErr).map(|Written { value, .. }| {
        let map = call.tokens(value);
        quote_spanned!(at(value)=> let __stop = __call.stop_event(&__failure); let __failure = __failure.map_err(__stop, #map);)
    });
    let (last, other) =
        (call.returned(&code!(__failure.into_result())), call.returned(&code!(__result)));
    let Some(fallback) = fallback(call) else {
        return code!(#unless_done #map_err #last);
    };
    let runtime = call.runtime;
    code! {
        #unless_done
        #map_err
        let (__error, __reason) = match __failure.for_fallback() {
            ::core::result::Result::Ok(__given) => __given,
            ::core::result::Result::Err(__result) => #other,
        };
        return #runtime::fell_back(#fallback)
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
