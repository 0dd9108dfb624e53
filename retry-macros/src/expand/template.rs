//! Writes the retry loop. It restores the arguments, runs the body and runs the user's closures. All
//! else is done by the runtime's `Call`. `snapshots/` has whole examples.
//!
//! ```text
//! let mut call = Call::start(CLOCK);
//! loop {
//!     let wait = {
//!         call.queue(PLAN).await;
//!         call.begin(PLAN);
//!         let outcome = call.attempt(async { BODY }).await;
//!         let mut failure = match judge(outcome) {
//!             Ok(value) => { call.succeeded(PLAN); return Ok(value); }
//!             Err(failure) => failure,
//!         };
//!         HOOKS;
//!         let Some(wait) = call.next(PLAN, &mut failure) else { return failure.into_result() };
//!         wait
//!     };
//!     wait.await;
//! }
//! ```
//!
//! The inner block drops the error before the wait, so the error need not be `Send`. A line that no
//! option needs is left out.

use crate::expand::call::{Call, renamed};
use crate::expand::hooks;
use crate::expand::plan::limit_name;
use crate::expand::restore::Restore;
use crate::model::options::{Form, Key, Written};
use crate::model::parameters::ErrorParameters;
use crate::model::result::{error_may_borrow, for_signature};
use crate::tokens::{at, code};
use proc_macro2::TokenStream;
use quote::quote_spanned;

pub(crate) fn attempts(call: &Call<'_>) -> TokenStream {
    let Call { options, runtime, .. } = call;
    // Progress can start the count again, so no attempt is known to be the last.
    let may_retry = || {
        let policy = call.policy();
        if options.has(Key::Progress) { code!(true) } else { code!(__call.may_retry(#policy)) }
    };
    let restore = Restore::new(call.bindings, *runtime, options.has(Key::Hedge), may_retry);
    let Restore { before_loop, named, before_attempt, before_hooks, after_hooks, .. } = &restore;

    let (state, context) = (state(call), context(call));
    let queue = options.has_any(&[Key::Limiter, Key::Profile]).then(|| {
        let plan = call.plan_with(&[Key::Breaker, Key::Limiter]);
        code!(let __queued = __call.queue(#plan); __queued.await;)
    });
    let begin = is_guarded(call).then(|| {
        let plan = call.plan_with(&[Key::Timeout, Key::Breaker, Key::Limiter]);
        code!(__call.begin(#plan);)
    });
    let attempt = if options.has(Key::Hedge) {
        let race = race(call, &restore);
        code!(#begin #race)
    } else {
        let attempt = attempt(call, &restore.in_attempt);
        let judge = looks_at_failure(call).then(|| judge(call));
        code!(#before_attempt #begin let __outcome = #attempt; #before_hooks #judge)
    };
    let next = if looks_at_failure(call) { hooks::next(call) } else { settle(call) };
    let wait = match (hooks::waits_with_failure(call), call.is_async) {
        (true, _) => None,
        (false, true) => Some(code!(__wait.await;)),
        (false, false) => Some(code!(__wait.block();)),
    };
    code! {
        #state
        #before_loop
        loop {
            let __wait = { #named #queue #context #attempt #next #after_hooks __wait };
            #wait
        }
    }
}

/// The call, and what the options keep beside it.
fn state(call: &Call<'_>) -> TokenStream {
    let Call { options, runtime, is_async, .. } = call;
    let clock = if let Some(deadline) = options.get(Key::Deadline) {
        let (span, runtime) = (at(&deadline.value), runtime.at(at(&deadline.value)));
        let deadline = limit_name(deadline);
        Some(quote_spanned!(span=> #runtime::Deadline::start(#deadline)))
    } else if let Some(profile) = &call.plan.profile {
        Some(renamed(&code!(#runtime::Deadline::of(#profile)), call.outer_receiver))
    } else if options.has(Key::MapErr) {
        Some(code!(#runtime::Stopwatch::<#is_async>::start()))
    } else {
        let policy = call.plan.policy.as_ref().map(|own| renamed(own, call.outer_receiver));
        let policy = policy.or(options.has(Key::MaxElapsed).then(|| code!(&__RETRY.policy)));
        policy.map(|policy| code!(#runtime::Stopwatch::<#is_async>::start_for(#policy)))
    };
    let mut state = if clock.is_none() && !is_guarded(call) {
        code!(let mut __call = #runtime::Call::PLAIN;)
    } else {
        let part = |keys, name| {
            if options.has_any(keys) || options.has(Key::Profile) {
                code!(#runtime::#name)
            } else {
                code!(())
            }
        };
        let limit = part(&[Key::Timeout, Key::Deadline], code!(Timed));
        let (breaker, catches) = (part(&[Key::Breaker], code!(Admission)), options.catch_panics);
        let limiter = part(&[Key::Limiter], code!(Permit));
        let declarations =
            usize::from(call.plan.declaration.is_some()) + usize::from(options.has(Key::Profile));
        let clock = clock.unwrap_or_else(|| code!(()));
        let parts = code!(#runtime::Using<_, #limit, #breaker, #limiter, #declarations, #catches>);
        code!(let mut __call = #runtime::Call::<#parts>::start(#clock);)
    };
    if options.context.is_some() {
        state.extend(code!(let mut __history = #runtime::History::new();));
    }
    if let Some(progress) = options.get(Key::Progress) {
        let start = renamed(&progress.value, call.outer_receiver);
        state.extend(code!(let mut __progress = #runtime::Progress::new(#start);));
    }
    state
}

fn context(call: &Call<'_>) -> Option<TokenStream> {
    let (name, plan) = (call.options.context.as_ref()?, call.plan_with(&[Key::Timeout]));
    let is_optional = call.options.inherited || call.options.has(Key::Hedge);
    let optional = is_optional.then(|| code!(#[allow(unused_variables)]));
    Some(code!(#optional let #name = &__history.context(&__call, __RETRY, #plan);))
}

/// Whether the call runs each attempt itself, to refuse it, cut it short or show it to inner calls.
fn is_guarded(Call { options, plan, .. }: &Call<'_>) -> bool {
    options.catch_panics
        || plan.declaration.is_some()
        || options.has_any(&[
            Key::Timeout,
            Key::Deadline,
            Key::Breaker,
            Key::Hedge,
            Key::Limiter,
            Key::Profile,
        ])
}

fn looks_at_failure(call @ Call { options, .. }: &Call<'_>) -> bool {
    let runs_code =
        |option: &Written| option.spec.form != Form::Setting || option.spec.key == Key::Backoff;
    is_guarded(call) || options.context.is_some() || options.written.iter().any(runs_code)
}

/// The body in an async block or a closure, so that `return` and `?` end only the attempt.
fn body(call: &Call<'_>, first: &TokenStream) -> TokenStream {
    let (block, capture) = (&call.body.block, call.bindings.all_copied.then(|| code!(move)));
    if !call.is_async {
        return code!(#capture || { #first #block });
    }
    let typed = call.typed();
    code!(async #capture { #typed #first #block })
}

fn attempt(call: &Call<'_>, first: &TokenStream) -> TokenStream {
    let (runtime, result, body) = (call.runtime, &call.body.result, body(call, first));
    match (is_guarded(call), call.is_async) {
        (false, true) => code!(#body.await),
        (true, true) => code!(__call.attempt(#body).await),
        (false, false) => code!(#runtime::run::<#result>(#body)),
        (true, false) => code!(__call.run::<#result>(#body)),
    }
}

/// The option `hedge`: a loop that runs the attempts between two waits, and binds `__failure`. The
/// body is written once, so both attempts have one type and a mistake in it is one error.
fn race(call: &Call<'_>, restore: &Restore) -> TokenStream {
    let runtime = call.runtime;
    let (mut prepare, mut first) = (restore.before_attempt.clone(), restore.in_attempt.clone());
    if let Some(name) = &call.options.context {
        let plan = call.plan_with(&[Key::Timeout]);
        prepare.extend(
            code!(let __context = #runtime::Own(__history.context(&__call, __RETRY, #plan));),
        );
        first.extend(code!(#[allow(unused_variables)] let #name = &__context.into_inner();));
    }
    let (body, judge, plan) = (body(call, &first), judge(call), call.whole_plan());
    let timed_plan =
        call.plan_with(&[Key::Timeout, Key::Budget, Key::Breaker, Key::Limiter, Key::Name]);
    let delay = call.options.get(Key::Hedge).map(limit_name);
    let is_cancelled = hooks::has_fired(call).unwrap_or_else(|| code!(false));
    code! {
        let mut __failure = {
            let mut __race = ::core::pin::pin!(#runtime::Race::new(#delay));
            loop {
                if __race.needs_body() {
                    #prepare
                    __race.as_mut().start(&mut __call, #body);
                }
                let ::core::option::Option::Some(__outcome) = __race.as_mut().next(&mut __call).await else {
                    __race.as_mut().hedge(&mut __call, #is_cancelled, #timed_plan);
                    continue;
                };
                #judge
                if __race.as_mut().is_decided(&mut __call, #plan, &mut __failure) {
                    break __failure;
                }
            }
        };
    }
}

/// Statements that return `__outcome` if it is a success, and else bind `__failure` with its class.
fn judge(call: &Call<'_>) -> TokenStream {
    let (runtime, span) = (call.runtime, call.body.span);
    // A return type that is no `Result` fails here, so this is placed on that type.
    let placed = runtime.at(span);
    let judge = quote_spanned!(span=> #placed::Outcome::judge);
    let mut judged = if is_guarded(call) {
        code!(#runtime::Failure::unless_cut(__outcome, #judge))
    } else {
        quote_spanned!(span=> #judge(__outcome))
    };
    if call.options.has_any(&[Key::ClassifyOk, Key::Until]) {
        let class =
            call.hook(Key::ClassifyOk, "__value").unwrap_or(code!(::core::option::Option::None));
        let is_done = call.hook(Key::Until, "__value").unwrap_or(code!(true));
        judged = code!(#runtime::Failure::inspect(#judged, |__value| #class, |__value| #is_done));
    }
    let unnamed = call.plan_with(&[Key::Budget, Key::Breaker, Key::Limiter]);
    let mut succeeded = code!(__call.succeeded(#unnamed););
    if call.options.has(Key::Name) {
        // A call that succeeds at once reports nothing, so it need not find its name.
        let named = call.whole_plan();
        succeeded =
            code!(if __call.has_retried() { __call.succeeded(#named); } else { #succeeded });
    }
    let (made, (probe, found)) =
        (hooks::made_errors(call), probe(call, &code!(__failure.sample())));
    let (class, returned) =
        (hooks::class(call), call.returned(&code!(::core::result::Result::Ok(__value))));
    code! {
        let mut __failure = match #judged {
            ::core::result::Result::Ok(__value) => { #succeeded #returned; }
            ::core::result::Result::Err(__failure) => __failure,
        };
        #made
        { #probe __failure.read(#found); };
        #class
    }
}

/// `judge` and `next` in one step, where no option stands between them.
fn settle(call: &Call<'_>) -> TokenStream {
    let is_constant = call.plan.policy.is_none() && !call.plan.is_method;
    let plan = if is_constant { code!(__RETRY) } else { call.whole_plan() };
    let (probe, found) = probe(call, &code!(&__outcome));
    // A return type that is no `Result` fails in several places here. With one span, that is one error.
    let settled = quote_spanned!(call.body.span=> __call.settle(#plan, #found, __outcome));
    code! {
        #probe
        let __wait = match #settled {
            (::core::option::Option::None, __wait) => __wait,
            (::core::option::Option::Some(__result), _) => return __result,
        };
    }
}

/// A statement that binds a probe of `result`, and the arguments in which it gives what it finds.
fn probe(call: &Call<'_>, result: &TokenStream) -> (TokenStream, TokenStream) {
    let (runtime, span) = (call.runtime, call.body.span);
    let written = syn::parse2(call.body.result.clone()).ok();
    let (mut probe, mut classifier) = (code!(probe), quote_spanned!(span=> retry_classifier));
    let parameters = written.as_ref().map(|it| ErrorParameters::of(it, &call.plan.generics));
    if written.as_ref().is_some_and(error_may_borrow)
        || parameters == Some(ErrorParameters::MayBorrow)
    {
        classifier = quote_spanned!(span=> retry_borrowed_classifier);
    } else if parameters == Some(ErrorParameters::Static) {
        classifier = quote_spanned!(span=> retry_bounded_classifier);
    } else if let Some(written) = written.and_then(for_signature) {
        // Only rustc can see whether an alias elides a lifetime.
        probe = code!(probe_as::<fn(&()) -> #written, _>);
    }
    let found = quote_spanned!(span=> __probe.#classifier(), __probe.retry_describer());
    (code!(let __probe = #runtime::#probe(#result);), found)
}
