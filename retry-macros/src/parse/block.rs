//! Parses an `impl` block. Only its functions are looked into.

use crate::parse::function::Function;
use crate::tokens::group;
use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{ToTokens, TokenStreamExt};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, ImplItem, ItemImpl, Result, Token, braced};

pub(crate) struct Block {
    /// The block without its items.
    pub empty: ItemImpl,
    header: TokenStream,
    braces: Span,
    pub members: Vec<Member>,
}

pub(crate) enum Member {
    Function(Box<Function>),
    Other(TokenStream),
}

impl Block {
    /// Whether `item` starts as an `impl` block does.
    pub(crate) fn starts(item: &TokenStream) -> bool {
        let starts = |input: ParseStream<'_>| {
            input.call(Attribute::parse_outer)?;
            input.parse::<Option<Token![unsafe]>>()?;
            let is_block = input.peek(Token![impl]);
            input.parse::<TokenStream>().map(|_| is_block)
        };
        starts.parse2(item.clone()).unwrap_or(false)
    }
}

impl Parse for Block {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut header = TokenStream::new();
        loop {
            let ahead = input.fork();
            let token: TokenTree = ahead.parse()?;
            match token {
                // A `macro_rules!` fragment holds the whole block.
                TokenTree::Group(whole)
                    if whole.delimiter() == Delimiter::None && ahead.is_empty() =>
                {
                    input.advance_to(&ahead);
                    header.extend(whole.stream());
                    return syn::parse2(header);
                }
                _ if ahead.is_empty() => break,
                _ => header.append(input.parse::<TokenTree>()?),
            }
        }
        let items;
        let braces = braced!(items in input).span.join();
        let mut members = Vec::new();
        for inner in items.call(Attribute::parse_inner)? {
            members.push(Member::Other(inner.into_token_stream()));
        }
        while !items.is_empty() {
            let ahead = items.fork();
            members.push(match ahead.parse() {
                Ok(function) => {
                    items.advance_to(&ahead);
                    Member::Function(function)
                }
                Err(_) => Member::Other(items.parse::<ImplItem>()?.into_token_stream()),
            });
        }
        Ok(Self { empty: syn::parse2(quote::quote!(#header {}))?, header, braces, members })
    }
}

impl ToTokens for Block {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let members = self.members.iter().map(|member| match member {
            Member::Function(function) => function.to_token_stream(),
            Member::Other(other) => other.clone(),
        });
        tokens.extend(self.header.clone());
        tokens.append(group(Delimiter::Brace, self.braces, members.collect()));
    }
}
