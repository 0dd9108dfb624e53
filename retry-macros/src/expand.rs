//! Writes the loop.
//!
//! ```text
//! #[fixed_delay_retry(4, "10s")]          async fn load(id: u64) -> R {
//! async fn load(id: u64) -> R {               const POLICY: RetryPolicy = fixed_delay(4, "10s");
//!     BODY                                    let mut counts = Counts::ZERO;
//! }                                           loop {
//!                                                 let delay = {
//!                                                     let outcome = async { BODY }.await;
//!                                                     let failure = /* or return on success */;
//!                                                     match counts.failed(&POLICY, failure) {
//!                                                         Ok(delay) => delay,
//!                                                         Err(_) => return outcome,
//!                                                     }
//!                                                 };
//!                                                 wait(delay).await;
//!                                             }
//!                                         }
//! ```
//!
//! The inner block drops the error before the wait, so the error need not be `Send`.

use crate::attribute::{Options, Strategy};
use crate::bindings::{ASYNC_TRAIT_SELF, Bindings, Kind, RENAMED_SELF};
use crate::function::{Function, group};
use crate::hooks::Hooks;
use crate::policy::Policy;
use crate::restore::Restore;
use crate::runtime::{Runtime, at, code};
use crate::scan::{Words, rename_self};
use crate::shape::{Body, Shape};
use crate::{arguments, fallback};
use proc_macro2::{Delimiter, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Error, Expr, Result};

pub(crate) fn attribute(strategy: Strategy, arguments: &TokenStream, item: &TokenStream) -> TokenStream {
    rewrite(strategy, arguments, item).unwrap_or_else(|error| fallback::item_with_error(&error, arguments, item))
}

fn rewrite(strategy: Strategy, arguments: &TokenStream, item: &TokenStream) -> Result<TokenStream> {
    let mut function: Function = syn::parse2(item.clone())?;
    let attribute = arguments::parse(strategy, arguments.clone())?;
    let options = &attribute.options;
    let runtime = Runtime(options.krate.as_ref());
    let (mut shape, mut body) = Shape::of(&function)?;
    if !shape.is_async() {
        refuse_async_options(options)?;
    }
    let mut policy = Policy::new(&attribute, &function.signature, runtime)?;
    let words = Words::of(body.block.stream());
    let bindings = Bindings::take(&mut function.signature, &mut shape, &words, options)?;

    let mut statements = body.block.stream();
    let mut receiver = None;
    if let Shape::AsyncTrait(_) = shape {
        receiver = Some(ASYNC_TRAIT_SELF);
        policy.settings = rename_self(policy.settings, ASYNC_TRAIT_SELF);
    } else if let Some(binding) = bindings.renamed_self() {
        receiver = (binding.kind == Kind::Owned).then_some(RENAMED_SELF);
        statements = rename_self(statements, RENAMED_SELF);
    }
    // The empty statement stops `unused_braces` from firing on a one-line body.
    body.block = group(Delimiter::Brace, body.block.span(), code!(; #statements));

    let name = format!("::{}", function.signature.ident.unraw());
    let reference = &policy.reference;
    let attempts = Loop {
        options,
        runtime,
        is_async: shape.is_async(),
        site: code!(#runtime::Site(::core::concat!(::core::module_path!(), #name))),
        hooks: Hooks { options, runtime, receiver, result_span: at(&body.written) },
        restore: Restore::new(&bindings, runtime, &code!(__counts.may_retry(#reference))),
        policy: &policy,
        body,
    };
    function.statements = shape.assemble(&policy.settings, &attempts.whole());
    Ok(function.into_token_stream())
}

fn refuse_async_options(options: &Options) -> Result<()> {
    if let Some(option) = options.timeout.as_ref().or(options.cancel.as_ref()) {
        let message = format!("`{}` needs an `async fn`; make the function async, or remove the option", option.name);
        return Err(Error::new(option.name.span(), message));
    }
    if let Some(Expr::Closure(closure)) = options.fallback.as_ref().map(|fallback| &fallback.value)
        && (closure.asyncness.is_some() || matches!(*closure.body, Expr::Async(_)))
    {
        let message = "a plain `fn` cannot await its fallback; write `fallback = |error, reason| ..` without `async`";
        return Err(Error::new_spanned(closure, message));
    }
    Ok(())
}

struct Loop<'a> {
    options: &'a Options,
    runtime: Runtime<'a>,
    is_async: bool,
    site: TokenStream,
    hooks: Hooks<'a>,
    restore: Restore,
    policy: &'a Policy,
    body: Body,
}

impl Loop<'_> {
    fn whole(&self) -> TokenStream {
        let Self { options, runtime, is_async, site, hooks, .. } = self;
        let Restore { before_loop, before_attempt, before_hooks, before_wait, after_hooks, .. } = &self.restore;
        let policy = &self.policy.reference;

        let stopwatch = self.policy.timed.then(|| code!(let __stopwatch = #runtime::Stopwatch::<#is_async>::start(#policy);));
        let [no_previous, context, keep_previous] = options.context.as_ref().map_or_else(Default::default, |name| [
            code!(let mut __previous = ::core::option::Option::None;),
            code!(let #name = &__counts.context(#site, #policy, __previous);),
            code!(__previous = ::core::option::Option::Some(__failure.1.owned());),
        ]);
        let attempt = self.attempt();
        let timed_out = hooks.timed_out(&self.body.result);
        let (failure, decision, on_retry) = (hooks.failure(site), self.decision(), hooks.on_retry());
        let give_up = hooks.give_up(*is_async, |fallback| self.fallback(&fallback));
        let [before_decision, cancellable_wait, wait] = self.wait();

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
    fn attempt(&self) -> TokenStream {
        let Self { runtime, body: Body { block, result, .. }, .. } = self;
        let in_attempt = &self.restore.in_attempt;
        if !self.is_async {
            let run = if self.options.catch_panics { code!(run_caught) } else { code!(run) };
            return code!(#runtime::#run::<#result>(|| { #in_attempt #block }));
        }
        let typed = self.typed();
        let mut future = code!(async { #typed #in_attempt #block });
        if self.options.catch_panics {
            future = code!(#runtime::caught(#future));
        }
        if let Some(timeout) = &self.policy.timeout {
            future = code!(#runtime::limited(#timeout, #future));
        }
        code!(#future.await)
    }

    fn fallback(&self, statements: &TokenStream) -> TokenStream {
        let (runtime, result, typed) = (self.runtime, &self.body.result, self.typed());
        if self.is_async {
            code!(async move { #typed #statements }.await)
        } else {
            code!(#runtime::run::<#result>(move || { #statements }))
        }
    }

    /// Gives an async block the result's type, which `?` and coercions in it need.
    fn typed(&self) -> TokenStream {
        let (runtime, result) = (self.runtime, &self.body.result);
        code!(if false { return #runtime::typed::<#result>(); })
    }

    fn decision(&self) -> TokenStream {
        let (site, policy, budget) = (&self.site, &self.policy.reference, self.hooks.budget());
        if !self.policy.timed && budget.is_none() {
            return code!(__counts.failed(#site, #policy, __failure));
        }
        let elapsed = if self.policy.timed { code!(__stopwatch.elapsed()) } else { code!(::core::time::Duration::ZERO) };
        let budget = budget.map_or(code!(::core::option::Option::None), |budget| code!(::core::option::Option::Some(#budget)));
        code!(__counts.failed_within(#site, #policy, __failure, #elapsed, #budget))
    }

    /// The code before the decision, while the outcome is alive, and after it is dropped.
    fn wait(&self) -> [TokenStream; 3] {
        let Self { runtime, site, hooks, .. } = self;
        let Some(cancel) = &self.options.cancel else {
            let wait = if self.is_async { code!(#runtime::wait(__delay).await;) } else { code!(#runtime::block(__delay);) };
            return [TokenStream::new(), TokenStream::new(), wait];
        };
        let (cancel, text, result) = (hooks.tokens(&cancel.value), hooks.text(), hooks.result());
        let policy = &self.policy.reference;
        let wait = code! {
            if #runtime::cancellable(__delay, #cancel).await {
                __before.cancelled(#site, #policy, #text);
                return #result;
            }
        };
        [code!(let __before = __counts;), wait, TokenStream::new()]
    }
}
