//! Writes the checks that need a type or a constant's value, and so only rustc can make. The
//! runtime's `refusal` has their wording.

use crate::model::attribute::{Attribute, Strategy};
use crate::model::bindings::{Binding, Bindings};
use crate::model::nature::Nature;
use crate::model::options::{Key, Options, Written};
use crate::model::result::is_nameable;
use crate::model::{hazards, shared};
use crate::tokens::{Runtime, at};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::{Expr, ExprPath, PathSegment, Result};

/// Statements that do nothing when they run. They go ahead of the loop.
pub(crate) fn ahead(
    options: &Options,
    bindings: &Bindings,
    runtime: Runtime<'_>,
) -> Result<TokenStream> {
    let mut checks = TokenStream::new();
    for Binding { outer, nature, attributes, .. } in hazards::check(bindings, options)? {
        let (span, runtime) = (at(outer), runtime.at(at(outer)));
        let verdict = match nature {
            Nature::File(file) => {
                quote_spanned!(span=> #runtime::probe(&::core::marker::PhantomData::<#file>).retry_file())
            }
            Nature::MayAdvance(lent) if is_nameable(lent) => {
                quote_spanned!(span=> #runtime::probe(&::core::marker::PhantomData::<#lent>).retry_position())
            }
            Nature::MayLend(alias) if is_nameable(alias) => {
                let lent = quote_spanned!(span=> #runtime::probe(&::core::marker::PhantomData::<#alias>).retry_lent());
                quote_spanned!(span=> #runtime::probe(&#lent).retry_position())
            }
            Nature::MayLend(_) => continue,
            _ => {
                quote_spanned!(span=> #runtime::probe(&#runtime::refusal::type_of(&#outer)).retry_position())
            }
        };
        checks.extend(quote_spanned!(span=> #(#attributes)* #runtime::refusal::unmoved(#verdict);));
    }
    for Written { value, .. } in shared::written(options) {
        // A block has checked the others once for all its methods.
        let constant = constant_in(value).filter(|path| !options.inherited || is_associated(path));
        checks.extend(constant.map(refuse_constant));
    }
    Ok(checks)
}

/// Items that check the options of an `impl` block.
pub(crate) fn beside_block(options: &Options) -> TokenStream {
    let constants = shared::written(options).filter_map(|option| constant_in(&option.value));
    constants.filter(|path| !is_associated(path)).map(refuse_constant).collect()
}

/// The constant or static that `value` is, or is a part of. It goes by Rust's naming rules.
fn constant_in(value: &Expr) -> Option<&ExprPath> {
    let whole = match shared::referent(value) {
        Expr::Path(path) => return path.path.segments.last().is_some_and(is_upper).then_some(path),
        Expr::Field(field) => &field.base,
        Expr::Index(element) => &element.expr,
        Expr::MethodCall(call) => &call.receiver,
        Expr::Unary(pointer) => &pointer.expr,
        _ => return None,
    };
    // rustc would refuse the constant of a generic type, whatever it holds.
    constant_in(whole).filter(|it| !is_associated(it) || it.path.segments[0].ident == "Self")
}

fn is_upper(name: &PathSegment) -> bool {
    name.ident.to_string().starts_with(char::is_uppercase)
}

fn is_associated(path: &ExprPath) -> bool {
    path.qself.is_some() || path.path.segments.iter().rev().skip(1).any(is_upper)
}

/// Shared state in a `const` would be new at each use. rustc refuses to keep a reference to such a
/// constant, and suggests a `static`.
fn refuse_constant(path: &ExprPath) -> TokenStream {
    if is_associated(path) {
        // A `static` cannot name `Self` or a generic.
        return quote_spanned!(at(path)=> let _: &dyn ::core::marker::Sync = const { &#path };);
    }
    quote_spanned!(at(path)=> const _: () = { static _SHARED: &dyn ::core::marker::Sync = &#path; };)
}

/// The constant `policy`, checked for waits that could never grow.
pub(crate) fn growing(
    attribute: &Attribute,
    policy: TokenStream,
    runtime: Runtime<'_>,
) -> TokenStream {
    let Attribute { strategy: Strategy::Exponential, values, options } = attribute else {
        return policy;
    };
    let is_above_zero = matches!(&values[1], Expr::Lit(literal)
        if literal.to_token_stream().to_string().contains(|digit| matches!(digit, '1'..='9')));
    if is_above_zero || options.has(Key::NextDelay) {
        return policy;
    }
    let (span, runtime) = (at(&values[1]), runtime.at(at(&values[1])));
    quote_spanned!(span=> #runtime::refusal::growing(#policy))
}
