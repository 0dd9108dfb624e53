//! Writes the retry loop.
//!
//! ```text
//! #[fixed_delay_retry(4, "10s")]      async fn load(id: u64) -> R {
//! async fn load(id: u64) -> R {           const PLAN: &Plan = &Plan { fixed_delay(4, "10s"), .. };
//!     BODY                                let mut step = Step::START;
//! }                                       loop {
//!                                             let wait = {
//!                                                 let failure = match judge(async { BODY }.await) {
//!                                                     Ok(result) => return result,
//!                                                     Err(failure) => failure,
//!                                                 };
//!                                                 match step.failed(PLAN, class, text) {
//!                                                     Ok(wait) => wait,
//!                                                     Err(reason) => return from_failure(failure),
//!                                                 }
//!                                             };
//!                                             wait.await;
//!                                         }
//!                                     }
//! ```
//!
//! The inner block drops the error before the wait, so the error need not be `Send`. The options'
//! code comes from `attempt`, `decision` and `ending`, in that order. Without options, both
//! matches are one call of the runtime's `settle`.

use crate::expand::call::{Call, renamed};
use crate::expand::restore::Restore;
use crate::expand::{attempt, decision, ending, hedge};
use crate::model::options::Key;
use crate::tokens::{at, code};
use proc_macro2::TokenStream;
use quote::quote_spanned;

pub(crate) fn attempts(call: &Call<'_>) -> TokenStream {
    let Call { options, runtime, .. } = call;
    let policy = call.policy();
    // Progress can start the count again, so no attempt is known to be the last.
    let may_retry =
        if options.has(Key::Progress) { code!(true) } else { code!(__step.may_retry(#policy)) };
    let is_hedged = options.has(Key::Hedge);
    let restore = Restore::new(call.bindings, *runtime, (!is_hedged).then_some(&may_retry));
    let Restore { before_loop, lend, take_back, .. } = &restore;

    let state = state(call);
    let context = options.context.as_ref().map(|name| {
        let optional = (options.inherited || is_hedged).then(|| code!(#[allow(unused_variables)]));
        let context = call.context();
        code!(#optional let #name = &#context;)
    });
    let begin = attempt::begin(call);
    let run = if is_hedged {
        hedge::race(call, &restore, &judge(call))
    } else {
        let Restore { before_attempt, in_attempt, before_hooks, .. } = &restore;
        let (work, awaited) =
            (attempt::work(call, in_attempt), call.is_async.then(|| code!(.await)));
        let outcome = attempt::outcome(call, code!(#work #awaited));
        code!(#before_attempt #outcome #before_hooks)
    };
    let (label, rest) = if is_settled_by_runtime(call) {
        (None, settle(call, &restore))
    } else {
        let judge = (!is_hedged).then(|| judge(call));
        let ran = ending::can_stop_late(call) && !call.is_gated();
        let (ran, decide) = (ran.then(|| code!(let __ran = __step;)), decision::decide(call));
        let (label, retry_or_stop) = ending::retry_or_stop(call, &restore);
        (label, code!(#judge #ran #decide #retry_or_stop))
    };
    let wait = match (options.has(Key::Cancel), call.is_async) {
        (true, _) => None,
        (false, true) => Some(code!(__wait.await;)),
        (false, false) => Some(code!(__wait.block();)),
    };
    code! {
        let mut __step = #runtime::Step::START;
        #state
        #before_loop
        loop {
            let __wait = #label {
                #context
                #lend #begin #take_back
                #run
                #rest
            };
            #wait
        }
    }
}

/// Whether all is known at compile time, and no option runs code after an attempt.
fn is_settled_by_runtime(Call { options, plan, .. }: &Call<'_>) -> bool {
    let is_in_constant =
        |key| matches!(key, Key::Multiplier | Key::Jitter | Key::MaxRetryAfter | Key::Level);
    plan.policy.is_none()
        && options.context.is_none()
        && !options.catch_panics
        && options.written.iter().all(|option| is_in_constant(option.spec.key))
}

/// The end of the attempt's block as one call. The runtime does there what `judge`, `decide` and
/// `retry_or_stop` would write out, which saves a fifth of the time to check the function.
fn settle(call: &Call<'_>, Restore { before_wait, .. }: &Restore) -> TokenStream {
    // A return type that is not a `Result` causes an error in each argument below. They all get the
    // same span, so that rustc reports only one.
    let (runtime, span) = (call.runtime, call.body.span);
    let placed = runtime.at(span);
    let (probe, mut classifier) = decision::class_probe(call, "classifier");
    classifier.set_span(span);
    let owner = if call.plan.is_method {
        code!(::core::option::Option::Some(::core::any::type_name::<Self>))
    } else {
        code!(::core::option::Option::None)
    };
    let settled = quote_spanned! {span=>
        #placed::Outcome::settle(
            __probe.#classifier(), __probe.retry_describer(), __outcome, &mut __step, __RETRY, #owner
        )
    };
    let wait = code! {
        match #settled {
            (::core::option::Option::None, __wait) => __wait,
            (::core::option::Option::Some(__result), _) => return __result,
        }
    };
    let end =
        if before_wait.is_empty() { wait } else { code!(let __wait = #wait; #before_wait __wait) };
    code!(let __probe = #probe(&__outcome); #end)
}

/// Statements that return `__outcome` if it is a success, and else bind `__failure` and `__class`.
fn judge(call: &Call<'_>) -> TokenStream {
    let (judged, succeeded) = (attempt::judged(call), decision::succeeded(call));
    let failed = decision::failed(call);
    code! {
        let __failure = match #judged {
            ::core::result::Result::Ok(__result) => { #succeeded return __result; }
            ::core::result::Result::Err(__failure) => __failure,
        };
        #failed
    }
}

/// The variables that the options keep from one attempt to the next.
fn state(call: &Call<'_>) -> TokenStream {
    let Call { options, runtime, is_async, .. } = call;
    let (policy, none) = (call.policy(), code!(::core::option::Option::None));
    let mut state = call.plan.borrows.clone();
    if let Some(deadline) = options.get(Key::Deadline) {
        let (span, runtime) = (at(&deadline.value), runtime.at(at(&deadline.value)));
        state.extend(
            quote_spanned!(span=> let mut __clock = #runtime::Deadline::start(__deadline);),
        );
        state.extend(code!(let mut __last = #none;));
    } else if options.has(Key::MapErr) {
        state.extend(code!(let mut __clock = #runtime::Stopwatch::<#is_async>::start();));
    } else if call.plan.timed {
        state
            .extend(code!(let mut __clock = #runtime::Stopwatch::<#is_async>::start_for(#policy);));
    }
    if call.is_gated() {
        state.extend(code!(let mut __ran = __step;));
    }
    if call.may_be_routine() {
        state.extend(code!(let mut __is_routine = true;));
    }
    if options.has(Key::Hedge) && options.has(Key::Cancel) {
        state.extend(code!(let mut __has_fired = false;));
    }
    if options.context.is_some() {
        state.extend(code!(let mut __previous = #none;));
    }
    if let Some(progress) = options.get(Key::Progress) {
        let start = renamed(&progress.value, call.outer_receiver);
        state.extend(code!(let mut __progress = #runtime::Progress::new(#start);));
    }
    state
}
