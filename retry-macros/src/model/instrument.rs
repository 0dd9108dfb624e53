//! Lets `keep` work in a body that `#[tracing::instrument]` has already rewritten.
//!
//! That attribute moves the arguments into a future or a closure. A `Copy` argument would be copied
//! there in each attempt, and its changes lost. So the block is made to borrow what is kept:
//!
//! ```text
//! let __tracing_instrument_future =       let __tracing_instrument_future =
//!     async move { BODY };                    async { let _ = &mut kept; let other = other; BODY };
//! ```

use crate::model::bindings::{Binding, Bindings, Kind};
use crate::tokens::{at, code};
use crate::words::ASYNC_TRAIT_SELF;
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::parse::Parser;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Block, Error, Expr, ExprClosure, FnArg, Ident, Local, LocalInit, Pat, PatIdent, ReceiverKind,
    Result, Signature, Stmt, Token,
};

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
    let body = edit_blocks(body, |block| {
        if !matches!(block.stmts.last(), Some(Stmt::Expr(Expr::Path(it), _)) if is(&it.path, "__ret"))
        {
            return;
        }
        block.stmts.retain(|statement| {
            let Stmt::Local(Local { pat: Pat::Ident(bound), init: Some(init), .. }) = statement
            else {
                return true;
            };
            let Some(kept) = keep.iter().find(|kept| is(&init.expr, &kept.to_string())) else {
                return true;
            };
            if bound.mutability.is_some() && bound.ident == ASYNC_TRAIT_SELF {
                moved_self = owns_self.then_some(kept);
            } else if bound.mutability.is_some() && bound.ident == *kept {
                make_mutable(signature, kept);
            }
            bound.ident != *kept
        });
    });
    let message = "`self` cannot be kept here; move `#[tracing::instrument]` below this attribute";
    moved_self.map_or(Ok(body), |kept| Err(Error::new(kept.span(), message)))
}

/// Makes `instrument`'s blocks borrow the kept variables. They take each of the others in a way that
/// does not need it to be `Sync`.
pub(crate) fn borrow_kept(body: TokenStream, bindings: &Bindings) -> TokenStream {
    let captures = bindings.all.iter().map(
        |binding @ Binding { name, mutability, kind, attributes, .. }| match (kind, mutability) {
            (Kind::Reborrowed, None) => code!(#(#attributes)* let _ = &mut *#name;),
            (Kind::Owned, _) if name != "self" => binding.bound(&code!(#name), true),
            (_, Some(_)) => code!(#(#attributes)* let _ = &mut #name;),
            _ => TokenStream::new(),
        },
    );
    let captures: TokenStream = captures.collect();
    let captures = Stmt::Expr(Expr::Verbatim(captures), None);
    let body = edit_blocks(body, |block| block.stmts.insert(0, captures.clone()));
    // Only the copies in those blocks need their `mut`.
    let excuses = bindings.all.iter().filter(|it| it.kind == Kind::Owned).map(Binding::excuse);
    code!(#(#excuses)* #body)
}

pub(crate) fn is_instrumented(body: &TokenStream) -> bool {
    body.to_string().contains("__tracing_attr_span")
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
fn edit_blocks(body: TokenStream, edit: impl FnMut(&mut Block)) -> TokenStream {
    let Ok(mut statements) = Block::parse_within.parse2(body.clone()) else { return body };
    let mut blocks = Blocks(edit);
    for statement in &mut statements {
        blocks.visit_stmt_mut(statement);
    }
    code!(#(#statements)*)
}

struct Blocks<F>(F);

impl<F: FnMut(&mut Block)> VisitMut for Blocks<F> {
    fn visit_local_mut(&mut self, local: &mut Local) {
        visit_mut::visit_local_mut(self, local);
        if let Local { pat: Pat::Ident(PatIdent { ident, .. }), init: Some(init), .. } = local
            && ident == "__tracing_instrument_future"
            && let Expr::Async(future) = &mut *init.expr
        {
            // The options `err` and `ret` await a second block at the start of this one.
            if let Some(
                Stmt::Local(Local { init: Some(LocalInit { expr, .. }), .. })
                | Stmt::Expr(Expr::Match(syn::ExprMatch { expr, .. }), _),
            ) = future.block.stmts.first_mut()
                && let Expr::Await(awaited) = &mut **expr
                && let Expr::Async(second) = &mut *awaited.base
            {
                second.capture = None;
                self.0(&mut second.block);
            }
            future.capture = None;
            self.0(&mut future.block);
        }
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut ExprClosure) {
        if let Expr::Block(body) = &mut *closure.body
            && body.to_token_stream().to_string().contains("__tracing_attr_fake_return")
        {
            closure.capture = None;
            self.0(&mut body.block);
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

fn is(code: &impl ToTokens, word: &str) -> bool {
    code.to_token_stream().to_string() == word
}
