//! Acts on the decision: gets ready for the next attempt, or makes the function's result.

use crate::expand::call::{Call, Part};
use crate::expand::restore::Restore;
use crate::model::options::{Key, Written};
use crate::tokens::{at, code};
use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::Expr;

/// Whether the call can stop after the step has allowed a retry.
pub(crate) fn can_stop_late(call: &Call<'_>) -> bool {
    call.options.has(Key::Cancel) || checks_again(call)
}

/// An async `on_retry` may take so long that the wait no longer fits, or that the breaker opens.
fn checks_again(call: &Call<'_>) -> bool {
    call.options.get(Key::OnRetry).is_some_and(Written::is_async)
        && (call.plan.timed || call.options.has_any(&[Key::Deadline, Key::Breaker]))
}

/// The end of the attempt's block, whose value is the wait, and the label that the block needs.
pub(crate) fn retry_or_stop(
    call: &Call<'_>,
    restore: &Restore,
) -> (Option<TokenStream>, TokenStream) {
    let Call { options, runtime, .. } = call;
    let (text, give_up) = (call.text(), give_up(call));
    let mut retry = TokenStream::new();
    if options.context.is_some() {
        retry.extend(code!(__previous = ::core::option::Option::Some(#text.owned());));
    }
    if call.may_be_routine() {
        retry.extend(code!(__is_routine &= __failure.is_unsatisfied();));
    }
    retry.extend(on_retry(call));

    // The retry was counted, but it will not run.
    let plan = call.plan(&[Part::Name, Part::Type]);
    let stop = |reason| code!(__step = __ran; break 'stop __step.stop(#plan, #reason, #text););
    if checks_again(call) {
        let (plan, stop) = (call.plan(&[Part::Breaker, Part::Time]), stop(code!(__reason)));
        retry.extend(code! {
            let __allowed = (#plan).allows(&__wait);
            if let ::core::result::Result::Err(__reason) = __allowed { #stop }
        });
    }
    retry.extend(restore.before_wait.clone());
    retry.extend(call.elapsed().map(|_| code!(__clock.before(&__wait);)));
    if let Some(Written { value, .. }) = options.get(Key::Cancel) {
        let (cancel, reasons) = (call.tokens(value), runtime.public("StopReason"));
        let (runtime, stop) = (runtime.at(at(value)), stop(code!(#reasons::Cancelled)));
        let wait = quote_spanned!(at(value)=> #runtime::cancellable(__wait, #cancel).await);
        retry.extend(code!(let __wait = if #wait { #stop };));
    }
    if options.has(Key::Deadline) {
        retry.extend(code!(__failure.keep_in(&mut __last);));
    }
    retry.extend(restore.after_hooks.clone());

    let decided = |stop| {
        code! {
            let __wait = match __decision {
                ::core::result::Result::Ok(__wait) => __wait,
                ::core::result::Result::Err(__reason) => #stop,
            };
            #retry
        }
    };
    if !can_stop_late(call) {
        let decided = decided(code!(return #give_up));
        return (None, code!(#decided __wait));
    }
    // Every stop leaves through one place, so that the user's code there is written once.
    let decided = decided(code!(break 'stop __reason));
    let end = code! {
        let __reason = 'stop: { #decided break 'attempt __wait; };
        return #give_up;
    };
    (Some(code!('attempt:)), end)
}

fn on_retry(call: &Call<'_>) -> Option<TokenStream> {
    let option @ Written { value, .. } = call.options.get(Key::OnRetry)?;
    let (span, runtime) = (at(value), call.runtime.at(at(value)));
    let run = match value {
        Expr::Closure(closure) if option.is_async() => {
            let captures = call.tokens(&call.bindings.lent_to_on_retry);
            let statements = call.inlined(closure, &[code!(__event)]);
            let future = quote_spanned!(span=> async { #captures #statements });
            if call.options.has(Key::Deadline) {
                // If the deadline cuts it off, the check of the time that follows stops the call.
                quote_spanned! {span=>
                    if let ::core::result::Result::Ok(__unit) = __clock.limited(#future).await {
                        #runtime::Unit::check(__unit);
                    }
                }
            } else {
                quote_spanned!(span=> #runtime::Unit::check(#future.await);)
            }
        }
        _ => {
            let hook = call.hook(Key::OnRetry, "__event");
            // The hook may be `|_| todo!()`.
            let allow = code!(#[allow(clippy::diverging_sub_expression)]);
            quote_spanned!(span=> #allow #runtime::Unit::check(#hook);)
        }
    };
    // In a block, so that the event's borrow of the error ends before the wait.
    Some(code!({ let __event = &__step.event(__failure.error(), &__wait); #run }))
}

/// The function's result after a stop for `__reason`.
fn give_up(call: &Call<'_>) -> TokenStream {
    let (map_err, result) = (map_err(call), call.outcome("from_failure", "__failure"));
    let Some(fallback) = fallback(call) else {
        return if map_err.is_some() { code!({ #map_err #result }) } else { result };
    };
    code! {{
        #map_err
        let __error = match __failure.for_fallback(__reason) {
            ::core::result::Result::Ok(__error) => __error,
            ::core::result::Result::Err(__failure) => return #result,
        };
        #fallback
    }}
}

fn map_err(call: &Call<'_>) -> Option<TokenStream> {
    let value = &call.options.get(Key::MapErr)?.value;
    let (span, callee, runtime) = (at(value), call.tokens(value), call.runtime);
    let mapped = if let Expr::Closure(_) = value {
        let runtime = runtime.at(span);
        quote_spanned!(span=> #runtime::map_error(__error, __event, #callee))
    } else {
        quote_spanned!(span=> (#callee)(__error, __event))
    };
    let elapsed = call.elapsed();
    Some(code! {
        let mut __failure = __failure;
        __failure = match __failure.into_error() {
            ::core::result::Result::Ok(__error) => {
                let __event = &__step.stop_event(__reason, #elapsed);
                #runtime::Failure::Error(#mapped)
            }
            ::core::result::Result::Err(__failure) => __failure,
        };
    })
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
