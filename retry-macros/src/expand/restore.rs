//! Makes every attempt start from what the caller passed.
//!
//! For `name: String`:
//!
//! ```text
//! let mut slot = name;                              // before_loop
//! loop {
//!     let mut spare = probe(&slot).retry_spare(..); // before_attempt
//!     let name = slot;
//!     async { BODY }.await;
//!     let kept = rt::kept;                          // after_hooks
//!     slot = match spare.take() {
//!         None => { kept(); name }
//!         Some(clone) => spare.accept(clone, kept),
//!     };
//! }
//! ```
//!
//! `kept` returns `!` for a `Clone` type, so the borrow checker lets the body move `name` exactly
//! when there is a spare. rustc learns that type only in the second arm, which is too late for the
//! lint `unreachable_code`. An `allow` would clash with a user's `forbid`.

use crate::model::bindings::{Binding, Bindings, Kind};
use crate::tokens::{Runtime, at, code};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote_spanned};

/// The statements for each point of the loop.
#[derive(Default)]
pub(crate) struct Restore {
    pub before_loop: TokenStream,
    /// Gives their own names to the arguments that an option may use ahead of the attempt.
    pub named: TokenStream,
    pub before_attempt: TokenStream,
    /// Inside the attempt, ahead of the body. A mutable borrow here makes the attempt capture
    /// `&mut T` rather than `&T`, which would need `T: Sync` to be sent.
    pub in_attempt: TokenStream,
    pub before_hooks: TokenStream,
    pub after_hooks: TokenStream,
}

impl Restore {
    /// `may_retry` is an expression that is false in an attempt known to be the last.
    pub(crate) fn new(
        bindings: &Bindings,
        runtime: Runtime<'_>,
        is_hedged: bool,
        may_retry: impl Fn() -> TokenStream,
    ) -> Self {
        let mut restore = Self::default();
        for (index, binding) in bindings.all.iter().enumerate() {
            let Binding { outer, name, mutability, attributes, stays_mutable, .. } = binding;
            let attributes = code!(#(#attributes)*);
            if *stays_mutable {
                // The `mut` may be needed only by the body, or only by the code around it. Neither
                // binding should get an `unused_mut` warning.
                restore.before_loop.extend(code!(#attributes let _ = &mut #outer;));
            }
            let in_attempt = match (binding.kind, mutability) {
                (Kind::Owned, _) => {
                    if is_hedged {
                        restore.hedged(binding, index, &attributes, runtime);
                    } else {
                        restore.owned(binding, index, &attributes, runtime, &may_retry());
                    }
                    continue;
                }
                (Kind::Copied | Kind::Kept, None) => continue,
                (Kind::Kept, Some(_)) => code!(#attributes let _ = &mut #outer;),
                (Kind::Reborrowed, _) if name == "self" => code!(#attributes let _ = &mut *#outer;),
                (Kind::Reborrowed, _) => binding.bound(&code!(&mut *#outer), *stays_mutable),
                (Kind::Copied, Some(_)) if name == "self" => continue,
                (Kind::Copied, Some(_)) => binding.bound(&code!(#outer), *stays_mutable),
            };
            restore.in_attempt.extend(in_attempt);
        }
        restore
    }

    /// Two attempts may run at once, so each gets a clone and the options get the original.
    fn hedged(
        &mut self,
        binding @ Binding { outer, name, mutability, stays_mutable, .. }: &Binding,
        index: usize,
        attributes: &TokenStream,
        runtime: Runtime<'_>,
    ) {
        // A `self` that could not be renamed cannot be bound anew either, so it is only borrowed.
        if name == "self" {
            return;
        }
        if mutability.is_some() || name != outer {
            self.before_loop.extend(binding.bound(&code!(#outer), true));
        }
        let (span, own) = (at(outer), format_ident!("__own{index}", span = Span::mixed_site()));
        let runtime = runtime.at(span);
        let cloned = quote_spanned!(span=> #runtime::Hedged::own(&#name));
        self.before_attempt.extend(code!(#attributes let #own = #cloned;));
        self.in_attempt.extend(binding.bound(&code!(#own.into_inner()), *stays_mutable));
    }

    fn owned(
        &mut self,
        binding: &Binding,
        index: usize,
        attributes: &TokenStream,
        runtime: Runtime<'_>,
        may_retry: &TokenStream,
    ) {
        let Binding { outer, name, mutability, read_by_hooks, stays_mutable, .. } = binding;
        let span = at(outer);
        let spare = format_ident!("__spare{index}", span = Span::mixed_site());
        // `self` is not renamed if a format string names it. It then cannot move to a slot, and is
        // restored in place.
        let in_place = name == "self";
        let slot =
            if in_place { outer.clone() } else { format_ident!("__slot{index}", span = span) };

        let needed = if *read_by_hooks { &code!(true) } else { may_retry };
        let runtime = runtime.at(span);
        // The spare comes from the slot if it can, or it would hide that the body leaves the name unused.
        let source = if *read_by_hooks { name } else { &slot };
        let cloned = match mutability {
            Some(_) => quote_spanned!(span=> #runtime::Restorable::spare(&#source, #needed)),
            None => quote_spanned!(span=> #runtime::probe(&#source).retry_spare(#needed)),
        };
        self.before_attempt.extend(code!(#attributes let mut #spare = #cloned;));

        let by_spare = |if_kept: &TokenStream, assignment: &TokenStream| {
            code!({
                let __kept = #runtime::kept;
                match #spare.take() {
                    ::core::option::Option::None => { __kept(); #if_kept }
                    ::core::option::Option::Some(__clone) => #assignment #spare.accept(__clone, __kept),
                }
            })
        };
        if in_place {
            let point = if *read_by_hooks { &mut self.before_hooks } else { &mut self.after_hooks };
            point.extend(by_spare(&TokenStream::new(), &code!(#slot =)));
            return;
        }

        self.before_loop.extend(code!(#attributes let mut #slot = #outer;));
        let point = if *read_by_hooks { &mut self.named } else { &mut self.before_attempt };
        point.extend(code!(#attributes let #name = #slot;));
        let restored = if mutability.is_some() {
            // A `mut` argument is `Clone`, so the attempt can own it. Only an option may need the `mut`.
            self.in_attempt.extend(binding.bound(&code!(#name), *read_by_hooks || *stays_mutable));
            code!(#spare.restored())
        } else {
            by_spare(&code!(#name), &TokenStream::new())
        };
        if *read_by_hooks {
            self.before_hooks.extend(binding.bound(&restored, true));
            self.after_hooks.extend(code!(#attributes { #slot = #name; };));
        } else {
            self.after_hooks.extend(code!(#attributes { #slot = #restored; };));
        }
    }
}
