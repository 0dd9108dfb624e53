//! Tells the step how an attempt ended, and runs the options that can change its decision.

use crate::expand::call::{Call, Part};
use crate::model::options::Key;
use crate::model::result::{error_may_borrow, for_signature};
use crate::tokens::{at, code};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::{Expr, Ident};

pub(crate) fn succeeded(call: &Call<'_>) -> TokenStream {
    let plan = |parts| {
        let plan = call.plan(parts);
        if call.may_be_routine() { code!(&(#plan).quiet_if(__is_routine)) } else { plan }
    };
    let breaker = breaker(call).map(|breaker| code!(__attempt.succeeded(#breaker);));
    let unnamed = plan(&[Part::Budget, Part::Type]);
    if !call.is_named_at_run_time() {
        return code!(#breaker __step.succeeded(#unnamed););
    }
    // A call that succeeds at once reports nothing, so it need not find its name.
    let named = plan(&[Part::Budget, Part::Type, Part::Name]);
    code! {
        #breaker
        if __step.has_retried() { __step.succeeded(#named); } else { __step.succeeded(#unnamed); }
    }
}

/// An `Option<&CircuitBreaker>`. It is read from a plan, as everywhere else, so that rustc reports a
/// value of another type once.
fn breaker(call: &Call<'_>) -> Option<TokenStream> {
    let plan = call.plan(&[Part::Breaker]);
    call.options.has(Key::Breaker).then(|| code!((#plan).breaker))
}

/// Statements that bind `__class`, and tell the breaker of the failure.
pub(crate) fn failed(call: &Call<'_>) -> TokenStream {
    let (mut class, classes) = (class(call), call.runtime.public("ErrorClass"));
    if call.is_gated() {
        class = code!(if __attempt.stop.is_none() { #class } else { #classes::Transient });
    }
    let breaker = breaker(call)
        .map(|breaker| code!(__attempt.failed(#breaker, __class, __failure.is_unsatisfied());));
    code!(let __class = #class; #breaker)
}

/// A statement that binds `__decision`, the wait or the reason to stop. The plan is made anew for
/// each use, so that an option's code in between may change what the plan borrows.
pub(crate) fn decide(call: &Call<'_>) -> TokenStream {
    let (options, text) = (call.options, call.text());
    let mut plan = call.plan(&[Part::Budget, Part::Breaker, Part::Time, Part::Name, Part::Type]);
    if !call.is_gated() && !options.has_any(&[Key::Progress, Key::NextDelay, Key::Cancel]) {
        return code!(let __decision = __step.failed(#plan, __class, #text););
    }
    if options.has(Key::Breaker) {
        plan = code!(&(#plan).quiet_if(__attempt.is_shed));
    }

    let (policy_plan, progress) = (call.plan(&[]), progress(call));
    let mut proposal = code! {{
        let __advanced = #progress;
        __step.propose(#policy_plan, __class, __advanced)
    }};
    if call.is_gated() {
        proposal = code! {
            match __attempt.stop {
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
    let classes = call.runtime.public("ErrorClass");
    let (probe, own) = class_probe(call, "class");
    let own = code!(#probe(&__failure).#own());
    let class = match (classified(call), call.hook(Key::RetryIf, "__error")) {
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

/// The function that makes a probe for the call's error type, and the method that finds `what`.
pub(crate) fn class_probe(call: &Call<'_>, what: &str) -> (TokenStream, Ident) {
    let runtime = call.runtime;
    let method = |kind| format_ident!("retry_{kind}{what}", span = Span::mixed_site());
    let result = syn::parse2(call.body.result.clone()).ok();
    if result.as_ref().is_some_and(error_may_borrow) {
        return (code!(#runtime::probe), method("borrowed_"));
    }
    let Some(result) = result.and_then(for_signature) else {
        return (code!(#runtime::probe), method(""));
    };
    // Only rustc can see whether an alias elides a lifetime.
    (code!(#runtime::probe_as::<fn(&()) -> #result, _>), method(""))
}

/// What the option `classify` says of `__error`.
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
    let has_fired = call.is_cancelled()?;
    let (plan, reasons) =
        (call.plan(&[Part::Budget, Part::Breaker, Part::Time]), call.runtime.public("StopReason"));
    Some(code! {
        __proposal = (#plan).check(__proposal);
        if __proposal.is_ok() && #has_fired {
            __proposal = ::core::result::Result::Err(#reasons::Cancelled);
        }
    })
}
