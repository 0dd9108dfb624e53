//! Tells the step how an attempt ended, and gives the options their say.

use crate::expand::call::{Call, Part};
use crate::model::options::Key;
use crate::tokens::{at, code};
use proc_macro2::TokenStream;
use quote::quote_spanned;

pub(crate) fn succeeded(call: &Call<'_>) -> TokenStream {
    let plan = call.plan(&[Part::Budget]);
    if !call.is_named_at_run_time() {
        return code!(__step.succeeded(#plan););
    }
    // A call that succeeds at once reports nothing, so it need not find its name.
    let named = call.plan(&[Part::Budget, Part::Name]);
    code!(if __step.has_retried() { __step.succeeded(#named); } else { __step.succeeded(#plan); })
}

/// Statements that bind `__decision`, the wait or the reason to stop. The plan is made anew for
/// each of them, so that an option's code in between may change what the plan borrows.
pub(crate) fn decide(call: &Call<'_>) -> TokenStream {
    let (options, class, text) = (call.options, class(call), call.text());
    let plan = call.plan(&[Part::Budget, Part::Time, Part::Name]);
    if !options.has_any(&[Key::Deadline, Key::Progress, Key::NextDelay, Key::Cancel]) {
        return code! {
            let __class = #class;
            let __decision = __step.failed(#plan, __class, #text);
        };
    }

    let (policy_plan, progress) = (call.plan(&[]), progress(call));
    let mut proposal = code! {{
        let __class = #class;
        let __advanced = #progress;
        __step.propose(#policy_plan, __class, __advanced)
    }};
    if options.has(Key::Deadline) {
        proposal = code! {
            match __stop {
                ::core::option::Option::Some(__reason) => ::core::result::Result::Err(__reason),
                ::core::option::Option::None => #proposal,
            }
        };
    }
    let (next_delay, cancelled) = (next_delay(call), cancelled(call));
    code! {
        let __decision = {
            #[allow(unused_mut)]
            let mut __proposal = #proposal;
            #next_delay
            #cancelled
            __step.take(#plan, __proposal, #text)
        };
    }
}

/// The failure's `ErrorClass`.
fn class(call: &Call<'_>) -> TokenStream {
    let (runtime, classes) = (call.runtime, call.runtime.public("ErrorClass"));
    let own = code!(#runtime::probe(&__failure).retry_class());
    let class = match (call.hook(Key::Classify, "__error"), call.hook(Key::RetryIf, "__error")) {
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

fn progress(call: &Call<'_>) -> TokenStream {
    let Some(progress) = call.options.get(Key::Progress) else { return code!(false) };
    let value = call.tokens(&progress.value);
    quote_spanned!(at(&progress.value)=> __progress.advance(#value))
}

fn next_delay(call: &Call<'_>) -> Option<TokenStream> {
    let delay = call.hook(Key::NextDelay, "__event")?;
    Some(code! {
        if let ::core::result::Result::Ok(__retry) = &mut __proposal {
            let __event = &__retry.event(__failure.error());
            let __delay: ::core::time::Duration = #delay;
            __retry.set_delay(__delay);
        }
    })
}

/// Looks at `cancel` only when a retry would follow, so that a last failure keeps its own reason.
fn cancelled(call: &Call<'_>) -> Option<TokenStream> {
    let cancel = &call.options.get(Key::Cancel)?.value;
    let (span, runtime, cancel) = (at(cancel), call.runtime.at(at(cancel)), call.tokens(cancel));
    let has_fired = quote_spanned!(span=> #runtime::has_fired(#cancel));
    let (plan, reasons) =
        (call.plan(&[Part::Budget, Part::Time]), call.runtime.public("StopReason"));
    Some(code! {
        __proposal = (#plan).check(__proposal);
        if __proposal.is_ok() && #has_fired {
            __proposal = ::core::result::Result::Err(#reasons::Cancelled);
        }
    })
}
