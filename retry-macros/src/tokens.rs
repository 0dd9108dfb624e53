//! Makes tokens: how generated code names `retry-runtime` and its own variables.
//!
//! Generated tokens have mixed-site spans: the user's code cannot see their variables, and lints
//! leave them alone.

use proc_macro2::{Delimiter, Group, Span, TokenStream};
use quote::{ToTokens, TokenStreamExt, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident, Path, Token};

/// `quote!` with mixed-site spans.
macro_rules! code {
    ($($tokens:tt)*) => {
        quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*)
    };
}

pub(crate) use code;

/// A mixed-site span that makes rustc report an error at the user's `tokens`.
pub(crate) fn at(tokens: &impl Spanned) -> Span {
    Span::mixed_site().located_at(tokens.span())
}

pub(crate) fn group(delimiter: Delimiter, span: Span, tokens: TokenStream) -> Group {
    let mut group = Group::new(delimiter, tokens);
    group.set_span(span);
    group
}

/// The path to the runtime's hidden module.
#[derive(Clone, Copy)]
pub(crate) struct Runtime<'a>(pub Option<&'a Path>);

impl Runtime<'_> {
    /// The path to the crate itself.
    pub(crate) fn root(self, span: Span) -> TokenStream {
        let Some(path) = self.0 else {
            return quote_spanned!(span=> ::retry_runtime);
        };
        // `$crate` must keep its hygiene, so only the location changes.
        let path = path.to_token_stream().into_iter().map(|mut token| {
            token.set_span(token.span().located_at(span));
            token
        });
        path.collect()
    }

    /// The path to a public item.
    pub(crate) fn public(self, item: &str) -> TokenStream {
        let (root, item) = (self.root(Span::mixed_site()), Ident::new(item, Span::mixed_site()));
        code!(#root::#item)
    }

    pub(crate) fn at(self, span: Span) -> TokenStream {
        let root = self.root(span);
        quote_spanned!(span=> #root::__private)
    }

    /// Calls the user's `written` function, given as `callee`, on the reference in the variable
    /// `argument`. A closure literal gets its parameter's type from `apply`; anything else is
    /// called directly, which allows a deref coercion.
    pub(crate) fn call(self, written: &Expr, callee: &TokenStream, argument: &str) -> TokenStream {
        let span = at(written);
        let (runtime, argument) = (self.at(span), Ident::new(argument, span));
        match written {
            Expr::Closure(_) => quote_spanned!(span=> #runtime::apply(#argument, #callee)),
            _ => quote_spanned!(span=> (#callee)(#argument)),
        }
    }
}

impl ToTokens for Runtime<'_> {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let span = Span::mixed_site();
        if self.0.is_some() {
            return tokens.extend([self.at(span)]);
        }
        // A stream of its own would be one more round trip to the compiler for each path.
        for name in ["retry_runtime", "__private"] {
            Token![::](span).to_tokens(tokens);
            tokens.append(Ident::new(name, span));
        }
    }
}
