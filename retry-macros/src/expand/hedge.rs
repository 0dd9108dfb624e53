//! The option `hedge`: a loop inside the loop, which runs the attempts between two waits.
//!
//! ```text
//! let (failure, class) = loop {
//!     let outcome = loop {
//!         if starts { race.start(async { BODY }); }
//!         match race.next().await {
//!             Some(outcome) => { starts = false; break outcome; }
//!             None => starts = step.hedge(PLAN),
//!         }
//!     };
//!     JUDGE;  // returns a success
//!     if let Some(class) = race.failed(class) { break (failure, class); }
//! };
//! ```
//!
//! The body is written once, so both attempts have one type and a mistake in it is one error.

use crate::expand::attempt;
use crate::expand::call::{Call, Part};
use crate::expand::restore::Restore;
use crate::model::options::Key;
use crate::tokens::code;
use proc_macro2::TokenStream;

/// Statements that bind `__failure` and `__class`. `judge` is the code that derives both from one
/// `__outcome`.
pub(crate) fn race(call: &Call<'_>, restore: &Restore, judge: &TokenStream) -> TokenStream {
    let Call { options, runtime, .. } = call;
    let (mut prepare, mut inside) = (restore.before_attempt.clone(), restore.in_attempt.clone());
    if let Some(name) = &options.context {
        let context = call.context();
        prepare.extend(code!(let __context = #runtime::Own(#context);));
        inside.extend(code!(#[allow(unused_variables)] let #name = &__context.into_inner();));
    }
    if options.has(Key::Deadline) && options.has(Key::Timeout) {
        prepare.extend(code!(let __elapsed = __clock.elapsed_if(__step.has_retried());));
    }
    let work = attempt::work(call, &inside);
    let plan = call.plan(&[Part::Budget, Part::Breaker, Part::Time, Part::Name, Part::Type]);
    let not_cancelled = call.is_cancelled().map(|is_cancelled| code!(!#is_cancelled &&));
    let next = code! {
        loop {
            if __starts {
                #prepare
                __race.as_mut().start(&mut __attempt, #work);
            }
            let __next = __race.as_mut().next(&mut __attempt).await;
            if let ::core::option::Option::Some(__outcome) = __next {
                __starts = false;
                break __outcome;
            }
            __starts = #not_cancelled __step.hedge(&mut __ran, &mut __attempt, #plan);
        }
    };
    let (run, text) = (attempt::outcome(call, next), call.text());
    let reporter = call.plan(&[Part::Name, Part::Type]);
    let keep = options.has(Key::Deadline).then(|| code!(__failure.keep_in(&mut __last);));
    code! {
        let (__failure, __class) = {
            let mut __race = ::core::pin::pin!(#runtime::Race::new(__hedge));
            let mut __starts = true;
            loop {
                #run
                #judge
                if let ::core::option::Option::Some(__class) = __race.as_mut().failed(&__attempt, __class) {
                    break (__failure, __class);
                }
                __step.outlived(#reporter, #text);
                __is_routine &= __failure.is_unsatisfied();
                #keep
            }
        };
    }
}
