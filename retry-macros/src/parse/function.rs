//! Parses the annotated function. The body stays tokens, so half-typed code passes through.

use crate::tokens::group;
use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, TokenStreamExt};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Result, Signature, Token, Visibility, braced};

pub(crate) struct Function {
    pub attributes: Vec<Attribute>,
    visibility: Visibility,
    pub signature: Signature,
    braces: Span,
    inner_attributes: Vec<Attribute>,
    pub statements: TokenStream,
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        let start = input.span();
        let signature: Signature = input.parse().map_err(|_| {
            Error::new(
                start,
                "only functions can be retried; move the attribute onto a `fn` or an `impl` block",
            )
        })?;
        if input.peek(Token![;]) {
            return Err(Error::new(
                signature.ident.span(),
                "this function has no body to retry; move the attribute onto its implementation",
            ));
        }
        let body;
        let braces = braced!(body in input).span.join();
        Ok(Self {
            attributes,
            visibility,
            signature,
            braces,
            inner_attributes: body.call(Attribute::parse_inner)?,
            statements: body.parse()?,
        })
    }
}

impl Function {
    /// `statements` in the function's own braces.
    pub(crate) fn block(&self, statements: TokenStream) -> Group {
        group(Delimiter::Brace, self.braces, statements)
    }
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.append_all(&self.attributes);
        self.visibility.to_tokens(tokens);
        self.signature.to_tokens(tokens);
        let mut body = TokenStream::new();
        body.append_all(&self.inner_attributes);
        body.extend([self.statements.clone()]);
        tokens.append(TokenTree::Group(self.block(body)));
    }
}
