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

/// An item's header and its braces, also where a macro's fragment holds them.
pub(crate) fn split(item: &TokenStream) -> Option<(TokenStream, Group)> {
    let mut tokens: Vec<TokenTree> = item.clone().into_iter().collect();
    let TokenTree::Group(last) = tokens.pop()? else { return None };
    match last.delimiter() {
        Delimiter::None => split(&tokens.into_iter().chain(last.stream()).collect()),
        Delimiter::Brace => Some((tokens.into_iter().collect(), last)),
        _ => None,
    }
}

impl Function {
    /// Keeps the statements from syn, which copies every token that it is given.
    pub(crate) fn read(item: &TokenStream) -> Result<Self> {
        let starts_plainly =
            |body: &Group| !matches!(body.stream().into_iter().next(), Some(TokenTree::Punct(_)));
        let Some((mut header, body)) = split(item).filter(|(_, body)| starts_plainly(body)) else {
            return syn::parse2(item.clone());
        };
        header.append(group(Delimiter::Brace, body.span(), TokenStream::new()));
        Ok(Self { statements: body.stream(), ..syn::parse2(header)? })
    }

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
