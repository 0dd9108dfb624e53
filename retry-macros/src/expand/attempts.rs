//! Writes the loop.
//!
//! ```text
//! #[fixed_delay_retry(4, "10s")]      async fn load(id: u64) -> R {
//! async fn load(id: u64) -> R {           const PLAN: &Plan = &Plan(site, fixed_delay(4, "10s"));
//!     BODY                                let mut call = begin::<R>();
//! }                                       loop {
//!                                             let delay = {
//!                                                 let outcome = async { BODY }.await;
//!                                                 match call.retry_step(PLAN, outcome) {
//!                                                     Return(outcome) => return outcome,
//!                                                     Wait(delay) => delay,
//!                                                 }
//!                                             };
//!                                             delay.await;
//!                                         }
//!                                     }
//! ```
//!
//! The inner block drops the error before the wait, so the error need not be `Send`. Options that
//! run code have `retry_step` spelt out, with their own code between its parts.

use crate::expand::hooks::Hooks;
use crate::expand::plan::Policy;
use crate::expand::restore::Restore;
use crate::model::bindings::Bindings;
use crate::model::shape::Body;
use crate::tokens::code;
use crate::words::Words;
use proc_macro2::TokenStream;
use quote::quote_spanned;

pub(crate) struct Attempts<'a> {
    pub is_async: bool,
    pub policy: &'a Policy,
    pub bindings: &'a Bindings,
    pub hooks: Hooks<'a>,
    pub body: Body,
}

impl Attempts<'_> {
    pub(crate) fn code(&self) -> TokenStream {
        let options = self.hooks.options;
        let runs_code =
            options.hooks().next().is_some() || options.context.is_some() || options.catch_panics;
        let keeps_time = self.policy.timed || self.policy.timeout.is_some();
        // `begin` must know the error's type before the body can tell it.
        let inferred = Words::of(self.body.result.clone()).has("_");
        if runs_code || keeps_time || inferred || !self.policy.constant {
            self.spelt_out()
        } else {
            self.plain()
        }
    }

    fn plain(&self) -> TokenStream {
        let (runtime, result, policy) =
            (self.hooks.runtime, &self.body.result, &self.policy.reference);
        let Restore { before_loop, before_attempt, in_attempt, before_wait, .. } =
            Restore::new(self.bindings, runtime, &code!(__call.retry_counts().may_retry(#policy)));
        let (attempt, wait) = (self.attempt(&in_attempt), self.wait());
        let begin = quote_spanned!(self.hooks.result_span=> begin::<#result>);
        code! {
            #before_loop
            let mut __call = #runtime::#begin();
            loop {
                let __delay = {
                    #before_attempt
                    let __outcome = #attempt;
                    match __call.retry_step(__RETRY, __outcome) {
                        #runtime::Step::Return(__outcome) => return __outcome,
                        #runtime::Step::Wait(__delay) => { #before_wait __delay }
                    }
                };
                #wait
            }
        }
    }

    fn spelt_out(&self) -> TokenStream {
        let Self { is_async, hooks: hooks @ Hooks { options, runtime, .. }, .. } = self;
        let Policy { site, reference: policy, timed, .. } = self.policy;
        let Restore {
            before_loop,
            before_attempt,
            in_attempt,
            before_hooks,
            before_wait,
            after_hooks,
        } = Restore::new(self.bindings, *runtime, &code!(__counts.may_retry(#policy)));

        let stopwatch = timed
            .then(|| code!(let __stopwatch = #runtime::Stopwatch::<#is_async>::start(#policy);));
        let [no_previous, context, keep_previous] =
            options.context.as_ref().map_or_else(Default::default, |name| {
                [
                    code!(let mut __previous = ::core::option::Option::None;),
                    code!(let #name = &__counts.context(#site, #policy, __previous);),
                    code!(__previous = ::core::option::Option::Some(__failure.1.owned());),
                ]
            });
        let attempt = self.attempt(&in_attempt);
        let timed_out = hooks.timed_out(&self.body.result);
        let (failure, decision, on_retry) =
            (hooks.failure(site), self.decision(), hooks.on_retry());
        let give_up = hooks.give_up(*is_async, |fallback| self.fallback(&fallback));
        let (before_decision, cancellable_wait, wait) = match &options.cancel {
            Some(cancel) => (
                Some(code!(let __before = __counts;)),
                Some(self.cancellable_wait(&cancel.value)),
                None,
            ),
            None => (None, None, Some(self.wait())),
        };

        code! {
            #stopwatch
            #no_previous
            #before_loop
            let mut __counts = #runtime::Counts::ZERO;
            loop {
                let __delay = {
                    #context
                    #before_attempt
                    let __outcome = #attempt;
                    #before_hooks
                    #timed_out
                    let __failure = #failure;
                    #before_decision
                    let __delay = match #decision {
                        ::core::result::Result::Ok(__delay) => __delay,
                        ::core::result::Result::Err(__reason) => return #give_up,
                    };
                    #keep_previous
                    #on_retry
                    #before_wait
                    #cancellable_wait
                    #after_hooks
                    __delay
                };
                #wait
            }
        }
    }

    /// The body in an async block or a closure, so that `return` and `?` end the attempt alone.
    fn attempt(&self, in_attempt: &TokenStream) -> TokenStream {
        let Self {
            hooks: Hooks { options, runtime, .. }, body: Body { block, result, .. }, ..
        } = self;
        let capture = self.bindings.all_copied.then(|| code!(move));
        if !self.is_async {
            let run = if options.catch_panics { code!(run_caught) } else { code!(run) };
            return code!(#runtime::#run::<#result>(#capture || { #in_attempt #block }));
        }
        let typed = self.typed();
        let mut future = code!(async #capture { #typed #in_attempt #block });
        if options.catch_panics {
            future = code!(#runtime::caught(#future));
        }
        if let Some(timeout) = &self.policy.timeout {
            future = code!(#runtime::limited(#timeout, #future));
        }
        code!(#future.await)
    }

    fn fallback(&self, statements: &TokenStream) -> TokenStream {
        let (runtime, result, typed) = (self.hooks.runtime, &self.body.result, self.typed());
        if self.is_async {
            code!(async move { #typed #statements }.await)
        } else {
            code!(#runtime::run::<#result>(move || { #statements }))
        }
    }

    /// Gives an async block the result's type, which `?` and coercions in it need.
    fn typed(&self) -> TokenStream {
        let (runtime, result) = (self.hooks.runtime, &self.body.result);
        code!(if false { return #runtime::typed::<#result>(); })
    }

    fn decision(&self) -> TokenStream {
        let Policy { site, reference: policy, timed, .. } = self.policy;
        let elapsed =
            if *timed { code!(__stopwatch.elapsed()) } else { code!(::core::time::Duration::ZERO) };
        let budget = match self.hooks.budget() {
            Some(budget) => code!(::core::option::Option::Some(#budget)),
            None => code!(::core::option::Option::None),
        };
        code!(__counts.failed(#site, #policy, __failure, #elapsed, #budget))
    }

    fn wait(&self) -> TokenStream {
        if self.is_async { code!(__delay.await;) } else { code!(__delay.block();) }
    }

    /// A wait during which the outcome stays alive, to be returned.
    fn cancellable_wait(&self, cancel: &syn::Expr) -> TokenStream {
        let hooks @ Hooks { runtime, .. } = &self.hooks;
        let Policy { site, reference: policy, .. } = self.policy;
        let (cancel, text, result) = (hooks.tokens(cancel), hooks.text(), hooks.result());
        code! {
            if #runtime::cancellable(__delay, #cancel).await {
                __before.cancelled(#site, #policy, #text);
                return #result;
            }
        }
    }
}
