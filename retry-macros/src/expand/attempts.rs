//! Writes the loop.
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
//! The inner block drops the error before the wait, so the error need not be `Send`. Each option
//! adds its own code at one of the points in [`Attempts::code`].

use crate::expand::hooks::Hooks;
use crate::expand::plan::Plan;
use crate::expand::restore::Restore;
use crate::model::bindings::Bindings;
use crate::model::options::Key;
use crate::tokens::code;
use proc_macro2::TokenStream;

pub(crate) struct Attempts<'a> {
    pub plan: &'a Plan,
    pub bindings: &'a Bindings,
    pub hooks: Hooks<'a>,
}

impl Attempts<'_> {
    pub(crate) fn code(&self) -> TokenStream {
        let hooks @ Hooks { options, runtime, is_async, .. } = &self.hooks;
        let policy = self.plan.policy.clone().unwrap_or_else(|| code!(__RETRY.policy));
        let Restore {
            before_loop,
            before_attempt,
            in_attempt,
            before_hooks,
            before_wait,
            after_hooks,
        } = Restore::new(self.bindings, *runtime, &code!(__step.may_retry(#policy)));

        let stopwatch = self.plan.timed.then(
            || code!(let __stopwatch = #runtime::Stopwatch::<#is_async>::start_for(#policy);),
        );
        let text = hooks.text();
        let [no_previous, context, keep_previous] =
            options.context.as_ref().map_or_else(Default::default, |name| {
                let function = &self.plan.function;
                [
                    code!(let mut __previous = ::core::option::Option::None;),
                    code!(let #name = &__step.context(#function, #policy, __previous);),
                    code!(__previous = ::core::option::Option::Some(#text.owned());),
                ]
            });
        let attempt = self.attempt(&in_attempt);
        let (judged, class, on_retry) = (hooks.judged(), hooks.class(), hooks.on_retry());
        let (plan, timed_plan, give_up) = (self.plan(false), self.plan(true), hooks.give_up());
        let (before_decision, cancellable_wait, wait) = match options.get(Key::Cancel) {
            Some(cancel) => {
                let (cancel, result) = (hooks.tokens(&cancel.value), hooks.last_result());
                let reasons = runtime.public("StopReason");
                let wait = code! {
                    if #runtime::cancellable(__wait, #cancel).await {
                        __ran.stop(#plan, #reasons::Cancelled, #text);
                        return #result;
                    }
                };
                (Some(code!(let __ran = __step;)), Some(wait), None)
            }
            None if *is_async => (None, None, Some(code!(__wait.await;))),
            None => (None, None, Some(code!(__wait.block();))),
        };

        let borrows = &self.plan.borrows;
        code! {
            #borrows
            #stopwatch
            #no_previous
            #before_loop
            let mut __step = #runtime::Step::START;
            loop {
                let __wait = {
                    #context
                    #before_attempt
                    let __outcome = #attempt;
                    #before_hooks
                    let __failure = match #judged {
                        ::core::result::Result::Ok(__result) => {
                            __step.succeeded(#plan);
                            return __result;
                        }
                        ::core::result::Result::Err(__failure) => __failure,
                    };
                    let __class = #class;
                    #before_decision
                    let __decision = __step.failed(#timed_plan, __class, #text);
                    let __wait = match __decision {
                        ::core::result::Result::Ok(__wait) => __wait,
                        ::core::result::Result::Err(__reason) => return #give_up,
                    };
                    #keep_previous
                    #on_retry
                    #before_wait
                    #cancellable_wait
                    #after_hooks
                    __wait
                };
                #wait
            }
        }
    }

    /// The body in an async block or a closure, so that `return` and `?` end the attempt alone.
    fn attempt(&self, in_attempt: &TokenStream) -> TokenStream {
        let hooks @ Hooks { options, runtime, body, .. } = &self.hooks;
        let (block, result) = (&body.block, &body.result);
        let capture = self.bindings.all_copied.then(|| code!(move));
        if !hooks.is_async {
            let run = if options.catch_panics { code!(run_caught) } else { code!(run) };
            return code!(#runtime::#run::<#result>(#capture || { #in_attempt #block }));
        }
        let typed = hooks.typed();
        let mut future = code!(async #capture { #typed #in_attempt #block });
        if options.catch_panics {
            future = code!(#runtime::caught(#future));
        }
        if options.has(Key::Timeout) {
            future = code!(#runtime::limited(__timeout, #future));
        }
        code!(#future.await)
    }

    /// A `&Plan`: the constant, with what only the running call knows. A `timed` one reads the
    /// clock.
    fn plan(&self, timed: bool) -> TokenStream {
        let mut fields = Vec::new();
        fields.extend(self.plan.policy.as_ref().map(|policy| code!(policy: #policy)));
        let budget = self.hooks.budget();
        fields.extend(budget.map(|budget| code!(budget: ::core::option::Option::Some(#budget))));
        if timed && self.plan.timed {
            fields.push(code!(elapsed: __stopwatch.elapsed()));
        }
        let runtime = self.hooks.runtime;
        if fields.is_empty() {
            code!(__RETRY)
        } else {
            code!(&#runtime::Plan { #(#fields,)* ..*__RETRY })
        }
    }
}
