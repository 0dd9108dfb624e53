//! Lets `keep` work in a body that `#[tracing::instrument]` has already rewritten.
//!
//! That attribute moves the arguments into a future or a closure. A `Copy` argument would be copied
//! there in each attempt, and its changes lost. So the block is made to borrow what is kept:
//!
//! ```text
//! let __tracing_instrument_future =       let __tracing_instrument_future =
//!     async move { BODY };                    async { let _ = &mut kept; let other = other; BODY };
//! ```

use crate::model::bindings::{ASYNC_TRAIT_SELF, Binding, Bindings, Kind};
use crate::tokens::{at, code, group};
use crate::words::Words;
use proc_macro2::{TokenStream, TokenTree};
use syn::{Error, FnArg, Ident, Pat, ReceiverKind, Result, Signature, Token};

/// `#[async_trait]` binds each argument anew inside its block, which `instrument` has put inside
/// the attempt. This removes those bindings for the kept arguments, and gives their `mut` back to
/// the signature.
pub(crate) fn hoist_kept(
    body: TokenStream,
    keep: &[Ident],
    signature: &mut Signature,
) -> Result<TokenStream> {
    let by_reference =
        |receiver: &syn::Receiver| matches!(receiver.kind, ReceiverKind::Reference(..));
    let owns_self = !signature.receiver().is_some_and(by_reference);
    let mut moved_self = None;
    let body = edit_blocks(body, &mut |block| {
        let mut tokens: Vec<TokenTree> = block.into_iter().collect();
        if !tokens.last().is_some_and(|last| is(last, "__ret")) {
            return tokens.into_iter().collect();
        }
        for kept in keep {
            let name = kept.to_string();
            if find(&tokens, &["let", "mut", ASYNC_TRAIT_SELF, "=", &name]).is_some() {
                moved_self = owns_self.then_some(kept);
            } else if let Some(start) = find(&tokens, &["let", &name, "=", &name, ";"]) {
                tokens.drain(start..start + 5);
            } else if let Some(start) = find(&tokens, &["let", "mut", &name, "=", &name, ";"]) {
                tokens.drain(start..start + 6);
                make_mutable(signature, kept);
            }
        }
        tokens.into_iter().collect()
    });
    let message = "`self` cannot be kept here; move `#[tracing::instrument]` below this attribute";
    moved_self.map_or(Ok(body), |kept| Err(Error::new(kept.span(), message)))
}

/// Makes `instrument`'s blocks borrow the kept variables. They take each of the others in a way that
/// does not need it to be `Sync`.
pub(crate) fn borrow_kept(body: TokenStream, bindings: &Bindings) -> TokenStream {
    let captures =
        bindings.all.iter().map(|Binding { name, mutability, kind, attributes, .. }| {
            match (kind, mutability) {
                (Kind::Reborrowed, None) => code!(#(#attributes)* let _ = &mut *#name;),
                (Kind::Owned, _) if name != "self" => code! {
                    #(#attributes)* #[allow(unused_mut)] let #mutability #name = #name;
                },
                (_, Some(_)) => code!(#(#attributes)* let _ = &mut #name;),
                _ => TokenStream::new(),
            }
        });
    let captures: TokenStream = captures.collect();
    edit_blocks(body, &mut |block| code!(#captures #block))
}

pub(crate) fn is_instrumented(body: TokenStream) -> bool {
    Words::of(body).has("__tracing_attr_span")
}

fn make_mutable(signature: &mut Signature, name: &Ident) {
    for input in &mut signature.inputs {
        if let FnArg::Typed(typed) = input
            && let Pat::Ident(binding) = &mut *typed.pat
            && binding.ident == *name
        {
            binding.mutability = Some(Token![mut](at(&binding.ident)));
        }
    }
}

/// Takes `move` off each block that `instrument` has written, and edits what is in it.
fn edit_blocks(
    tokens: TokenStream,
    edit: &mut impl FnMut(TokenStream) -> TokenStream,
) -> TokenStream {
    edit_level(tokens, false, edit)
}

/// `in_wrapper` is true directly inside the future that `instrument` has written. Its options `err`
/// and `ret` put a second async block there.
fn edit_level(
    tokens: TokenStream,
    in_wrapper: bool,
    edit: &mut impl FnMut(TokenStream) -> TokenStream,
) -> TokenStream {
    let mut edited: Vec<TokenTree> = Vec::new();
    for token in tokens {
        let TokenTree::Group(inner) = token else {
            edited.push(token);
            continue;
        };
        let start = edited.len() - usize::from(edited.last().is_some_and(|last| is(last, "move")));
        let follows = |words: &[&str]| {
            start.checked_sub(words.len()).is_some_and(|at| find(&edited[at..], words) == Some(0))
        };
        let is_future = follows(&["__tracing_instrument_future", "=", "async"]);
        let is_second = in_wrapper && start <= 4 && follows(&["async"]);
        let is_closure = edited.len() <= 3
            && follows(&["|", "|"])
            && Words::of(inner.stream()).has("__tracing_attr_fake_return");
        let mut stream = edit_level(inner.stream(), is_future, edit);
        if is_future || is_second {
            edited.truncate(start);
        } else if is_closure {
            edited.drain(..start - 2);
        }
        if is_future || is_second || is_closure {
            stream = edit(stream);
        }
        edited.push(group(inner.delimiter(), inner.span(), stream).into());
    }
    edited.into_iter().collect()
}

fn is(token: &TokenTree, word: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == word
}

fn find(tokens: &[TokenTree], words: &[&str]) -> Option<usize> {
    let matches = |run: &[TokenTree]| run.iter().zip(words).all(|(token, word)| is(token, word));
    tokens.windows(words.len()).position(matches)
}
