//! Evaluates the option `profile`, `budget`, `breaker` or `limiter` once for each call.
//!
//! A call must not keep such a value borrowed, because the body may need `&mut self`. So a plain place,
//! such as `&self.breaker`, is written out at each use. What is not a place goes into a variable first:
//!
//! ```text
//! self.pick().breaker       let __breaker0 = self.pick();      &(__breaker0.breaker)
//! &self.all[self.next()]    let __breaker0 = self.next();      &self.all[__breaker0]
//! ```

use crate::model::options::Written;
use crate::model::shared;
use crate::tokens::{Runtime, at};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote_spanned};
use syn::{Expr, ExprGroup, ExprParen, ExprReference, ExprUnary, UnOp};

pub(crate) struct Evaluated {
    /// They run once, ahead of the first use.
    pub statements: TokenStream,
    /// A reference to something that derefs to the shared value.
    pub reference: TokenStream,
}

impl Evaluated {
    pub(crate) fn new(option: &Written, runtime: Runtime<'_>) -> Self {
        let (mut place, mut parts) = (option.value.clone(), Vec::new());
        computed_parts(&mut place, false, &mut parts);
        let mut statements = TokenStream::new();
        for (number, (part, is_index)) in parts.into_iter().enumerate() {
            let span = at(part);
            let name = format_ident!("__{}{number}", option.name, span = span);
            statements.extend(quote_spanned!(span=> let #name = #part;));
            if !is_index {
                let (kind, runtime) = (runtime.public(shared::kind(option)), runtime.at(span));
                statements.extend(quote_spanned! {span=>
                    #runtime::refusal::shared(#runtime::probe_as::<#kind, _>(&#name).retry_shared());
                });
            }
            *part = Expr::Verbatim(name.into_token_stream());
        }
        let reference = match place {
            Expr::Reference(_) => place.into_token_stream(),
            _ => quote_spanned!(at(&option.value)=> &(#place)),
        };
        Self { statements, reference }
    }
}

/// Collects the parts of `value` that are no places, each with whether it is in an index.
fn computed_parts<'a>(value: &'a mut Expr, is_index: bool, parts: &mut Vec<(&'a mut Expr, bool)>) {
    match value {
        Expr::Path(_) | Expr::Lit(_) => {}
        Expr::Reference(ExprReference { expr, .. })
        | Expr::Paren(ExprParen { expr, .. })
        | Expr::Group(ExprGroup { expr, .. })
        | Expr::Unary(ExprUnary { op: UnOp::Deref(_), expr, .. }) => {
            computed_parts(expr, is_index, parts);
        }
        Expr::Field(field) => computed_parts(&mut field.base, is_index, parts),
        Expr::Index(element) => {
            computed_parts(&mut element.expr, is_index, parts);
            computed_parts(&mut element.index, true, parts);
        }
        computed => parts.push((computed, is_index)),
    }
}
