//! Writes the retry loop. It restores the arguments, runs the body and runs the user's closures. All
//! else is done by the runtime's call. `snapshots/` has whole examples.
//!
//! ```text
//! let mut call = Guarded::new(__RETRY);
//! call.SETTINGS.start(GUARDS);
//! loop {
//!     let wait = {
//!         while let Some(wait) = call.admit(GUARDS) { wait.await }
//!         let outcome = call.attempt(async { BODY }).await;
//!         let mut failure = match judge(outcome) {
//!             Ok(value) => { call.succeeded(GUARDS); return Ok(value); }
//!             Err(failure) => failure,
//!         };
//!         loop {
//!             match call.next(GUARDS, &mut failure) {
//!                 Step::RetryIf => HOOK,
//!                 Step::Wait => break call.wait(GUARDS, &mut failure),
//!                 Step::Stop => return failure.into_result(),
//!                 _ => {}
//!             }
//!         }
//!     };
//!     wait.await;
//! }
//! ```
//!
//! The inner block drops the error before the wait, so the error need not be `Send`. A plain call has
//! no `admit`, and if no option looks at a failure, one `settle` stands for all after the attempt. What
//! `trial` adds for tests is left out here.

use crate::expand::call::{Call, renamed};
use crate::expand::hooks;
use crate::expand::plan::limit_name;
use crate::expand::restore::Restore;
use crate::expand::trial;
use crate::model::options::{Form, Key, Written};
use crate::model::parameters::ErrorType;
use crate::tokens::{at, code, group};
use proc_macro2::{Delimiter, TokenStream};
use quote::quote_spanned;

pub(crate) fn attempts(call: &Call<'_>) -> TokenStream {
    let Call { options, runtime, .. } = call;
    // Progress can start the count again, so no attempt is known to be the last.
    let may_retry = || {
        let policy = call.plain_policy();
        if options.has(Key::Progress) { code!(true) } else { code!(__call.may_retry(#policy)) }
    };
    let restore = Restore::new(call.bindings, *runtime, options.has(Key::Hedge), may_retry);
    let Restore { before_loop, named, before_attempt, before_hooks, after_hooks, .. } = &restore;

    let (state, admit) = (state(call), admit(call));
    let attempt = || attempt(call, &restore.in_attempt);
    let attempt = if options.has(Key::Hedge) {
        let (race, steps) = (race(call, &restore), hooks::steps(call, &TokenStream::new()));
        code!(#race #steps)
    } else if looks_at_failure(call) {
        let (attempt, judge) = (attempt(), judge(call));
        let steps = hooks::steps(call, &hooks::judging_arms(call));
        code!(#before_attempt #attempt #before_hooks #judge #steps)
    } else {
        let (attempt, settle) = (attempt(), settle(call));
        code!(#before_attempt #attempt #before_hooks #settle)
    };
    if options.is_once {
        return code!(#state #before_loop #named #admit #attempt);
    }
    let pass = code!(#named #admit #attempt #after_hooks);
    let pass = match (hooks::waits_with_failure(call), call.is_async) {
        (true, _) => pass,
        (false, true) => code!(let __wait = { #pass __wait }; __wait.await;),
        (false, false) => code!(let __wait = { #pass __wait }; __wait.block();),
    };
    code!(#state #before_loop loop { #pass })
}

/// The call, and what the options keep beside it.
fn state(call: &Call<'_>) -> TokenStream {
    let Call { options, runtime, .. } = call;
    let mut state = if options.are_guarded() { guarded_call(call) } else { plain_call(call) };
    if options.context.is_some() {
        state.extend(code!(let mut __history = #runtime::History::new();));
    }
    if let Some(Written { value, .. }) = options.get(Key::Progress) {
        state.extend(code!(let mut __progress = #runtime::Progress::new(#value);));
    }
    renamed(&state, call.outer_receiver)
}

fn plain_call(Call { options, runtime, plan, .. }: &Call<'_>) -> TokenStream {
    let start = match &plan.policy {
        _ if options.has(Key::MapErr) => code!(timed(__RETRY)),
        Some(policy) => code!(under(__RETRY, #policy)),
        None if options.has(Key::MaxElapsed) => code!(under(__RETRY, &__RETRY.policy)),
        None => code!(NEW),
    };
    code!(let mut __call = #runtime::Plain::#start;)
}

fn guarded_call(call @ Call { options, runtime, plan, .. }: &Call<'_>) -> TokenStream {
    let mut setters = TokenStream::new();
    if let (Some(profile), Some(option)) = (&plan.profile, options.get(Key::Profile)) {
        let (span, runtime) = (at(&option.value), runtime.at(at(&option.value)));
        setters.extend(quote_spanned!(span=> .profile(#runtime::profile(#profile))));
    }
    setters.extend(plan.policy.as_ref().map(|policy| code!(.policy(#policy))));
    setters.extend(plan.changed_policy.as_ref().map(|it| code!(.change_policy(|__policy| #it))));
    if let Some(timeout) = options.get(Key::Timeout).map(limit_name) {
        let is_of_block = options.inherited;
        setters.extend(code!(.timeout(#timeout, #is_of_block)));
    }
    if let Some(option) = options.get(Key::Deadline) {
        let deadline = limit_name(option);
        setters.extend(quote_spanned!(at(&option.value)=> .deadline(#deadline)));
    }
    setters.extend(options.has(Key::MapErr).then(|| code!(.timed())));
    setters.extend(plan.is_method.then(|| code!(.method_of::<Self>())));
    let guards = call.given_ahead();
    let evaluated = call.own_guards().map(|(_, guard)| guard.statements);
    code!(#(#evaluated)* let mut __call = #runtime::Guarded::new(__RETRY); __call #setters .start(#guards);)
}

/// Admits an attempt of a guarded call, and binds its context.
fn admit(call: &Call<'_>) -> Option<TokenStream> {
    let options = Some(call.options).filter(|options| options.are_guarded())?;
    let guards = call.given();
    let mut admit = if options.has_any(&[Key::Limiter, Key::Profile]) {
        code!(while let ::core::option::Option::Some(__wait) = __call.admit(#guards) { __wait.await; })
    } else {
        code!(__call.admit(#guards);)
    };
    if let Some(name) = &options.context {
        let context = context(call);
        let is_optional = options.inherited || options.has(Key::Hedge);
        let optional = is_optional.then(|| code!(let _ = #name;));
        admit.extend(code!(let #name @ __context = &#context; #optional));
    }
    Some(admit)
}

fn context(call: &Call<'_>) -> TokenStream {
    let is_spent = match call.options.is_once {
        false if call.options.has(Key::Backoff) => code!(__backoff.is_spent()),
        is_once => code!(#is_once),
    };
    code!(__history.context(&mut __call, __RETRY, #is_spent))
}

fn looks_at_failure(Call { options, .. }: &Call<'_>) -> bool {
    let runs_code =
        |option: &Written| option.spec.form != Form::Setting || option.spec.key == Key::Backoff;
    options.are_guarded() || options.written.iter().any(runs_code)
}

/// The body in an async block or a closure, so that `return` and `?` end only the attempt.
fn body(call: &Call<'_>, first: &TokenStream) -> TokenStream {
    let (block, capture) = (&call.body.block, call.bindings.all_copied.then(|| code!(move)));
    let (runtime, result, typed) = (call.runtime, &call.body.result, call.typed());
    let once = call.options.is_once.then(|| code!(#runtime::no_more_retries(__RETRY);));
    let typed = call.is_async.then_some(typed);
    // A coverage report has only the code that lies between the braces of its closure or async block.
    let block = group(Delimiter::Brace, block.span(), code!(#typed #once #first #block));
    let body = match (call.is_async, call.options.catch_panics) {
        (true, false) => code!(async #capture #block),
        (true, true) => code!(#runtime::caught(async #capture #block)),
        (false, false) => code!(#capture || #block),
        (false, true) => code!(|| #runtime::run_caught::<#result>(#capture || #block)),
    };
    trial::around(call, &body)
}

/// Statements that run one attempt, and bind `__outcome`.
fn attempt(call: &Call<'_>, first: &TokenStream) -> TokenStream {
    let (trial, body) = (trial::begin(call), body(call, first));
    let (runtime, family) =
        (call.runtime, call.plan.family.as_ref().map_or(code!(()), |name| code!(&#name)));
    // Outside a block of its own, the trial would leave a drop flag in the future.
    let attempt = match (call.options.are_guarded(), call.is_async) {
        (true, true) => code!({ #trial __call.attempt(#body) }.await),
        (true, false) => code!({ #trial __call.run(#body) }),
        (false, true) => code!({ #trial #runtime::enter(#family).attempt(#body) }.await),
        (false, false) => code!({ #trial #runtime::enter(#family).run(#body) }),
    };
    // `settle` leaves by itself.
    let leaves = !call.options.are_guarded() && looks_at_failure(call);
    let leave = leaves.then(|| code!(let __inner = #runtime::leave(__RETRY);));
    code!(let __outcome = #attempt; #leave)
}

/// The option `hedge`: a loop that runs the attempts between two waits, and binds `__failure`. The
/// body is written once, so both attempts have one type and a mistake in it is one error.
fn race(call: &Call<'_>, restore: &Restore) -> TokenStream {
    let runtime = call.runtime;
    let (mut prepare, mut first) = (restore.before_attempt.clone(), restore.in_attempt.clone());
    if let Some(name) = &call.options.context {
        let context = context(call);
        prepare.extend(code!(let __context = #runtime::Own(#context);));
        first.extend(code!(let #name = &__context.into_inner(); let _ = #name;));
    }
    prepare.extend(trial::begin(call));
    let (body, judge, guards) = (body(call, &first), judge(call), call.given());
    let (name, arms) = (hooks::name(call), hooks::judging_arms(call));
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
                    #name
                    __race.as_mut().hedge(&mut __call, #is_cancelled, #guards);
                    continue;
                };
                #judge
                loop {
                    match __call.next(#guards, &mut __failure) { #arms #runtime::Step::Heard => break, _ => {} }
                }
                if __race.as_mut().is_decided(&mut __call, #guards, &mut __failure) {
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
    let mut judged = if call.options.are_guarded() {
        let outcome = if call.options.catch_panics {
            code!(#runtime::panic_cuts(__outcome))
        } else {
            code!(__outcome)
        };
        code!(#runtime::Failure::unless_cut(#outcome, #judge))
    } else {
        quote_spanned!(span=> #judge(__outcome))
    };
    if call.options.has_any(&[Key::ClassifyOk, Key::Until]) {
        let class =
            call.hook(Key::ClassifyOk, "__value").unwrap_or(code!(::core::option::Option::None));
        let is_done = call.hook(Key::Until, "__value").unwrap_or(code!(true));
        judged = code!(#runtime::Failure::inspect(#judged, |__value| #class, |__value| #is_done));
    }
    let (given, name) = (call.given(), hooks::name(call));
    let is_plain = !call.options.are_guarded();
    let forget = (!is_plain).then(|| code!(__call.ended();));
    let (inner, heard) = is_plain
        .then(|| (code!(, __inner), code!(#runtime::Plain::hear(&mut __failure, __inner);)))
        .unzip();
    let (probe, found) = probe(call, &code!(__failure.sample()));
    let returned = call.returned(&code!(::core::result::Result::Ok(__value)));
    code! {
        let mut __failure = match #judged {
            ::core::result::Result::Ok(_) if __call.loses_reply() => #runtime::Failure::lost(),
            ::core::result::Result::Ok(__value) => { __call.succeeded(#given #inner); #forget #returned; }
            ::core::result::Result::Err(__failure) => __failure,
        };
        { #probe __failure.read(#found); };
        #heard
        #name
    }
}

/// All after the attempt in one call, where no option looks at a failure.
fn settle(call: &Call<'_>) -> TokenStream {
    let (plan, (probe, found)) = (call.given(), probe(call, &code!(&__outcome)));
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
    let (probe, span) = (&call.error.probe, call.body.span);
    let classifier = match call.error.written {
        ErrorType::MayBorrow => quote_spanned!(span=> retry_borrowed_classifier),
        ErrorType::Static | ErrorType::StaticInAlias => {
            quote_spanned!(span=> retry_bounded_classifier)
        }
        ErrorType::Named | ErrorType::Unknown => quote_spanned!(span=> retry_classifier),
    };
    let found = quote_spanned!(span=> __probe.#classifier(), __probe.retry_describer());
    (code!(let __probe = #probe(#result);), found)
}
