//! Parses an `impl` block. Only its functions are looked into.

use crate::parse::function::{Function, split};
use crate::tokens::group;
use proc_macro2::{Delimiter, Span, TokenStream};
use quote::{ToTokens, TokenStreamExt, quote};
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, ImplItem, ImplItemMacro, ItemImpl, Result};

pub(crate) struct Block {
    /// The block without its items.
    pub empty: ItemImpl,
    header: TokenStream,
    braces: Span,
    pub members: Vec<Member>,
}

pub(crate) enum Member {
    Function(Box<Function>),
    Macro(Box<ImplItemMacro>),
    Other(TokenStream),
}

impl Block {
    /// `None` if `item` is no `impl` block.
    pub(crate) fn read(item: &TokenStream) -> Option<Result<Self>> {
        let (header, body) = split(item)?;
        let empty = syn::parse2(quote!(#header {})).ok()?;
        let members = members.parse2(body.stream());
        Some(members.map(|members| Self { empty, header, braces: body.span(), members }))
    }

    pub(crate) fn functions(&mut self) -> impl Iterator<Item = &mut Function> {
        self.members.iter_mut().filter_map(|member| match member {
            Member::Function(function) => Some(&mut **function),
            _ => None,
        })
    }
}

fn members(input: ParseStream<'_>) -> Result<Vec<Member>> {
    let inner = input.call(Attribute::parse_inner)?;
    let mut members = vec![Member::Other(quote!(#(#inner)*))];
    while !input.is_empty() {
        let ahead = input.fork();
        members.push(match ahead.parse() {
            Ok(function) => {
                input.advance_to(&ahead);
                Member::Function(function)
            }
            Err(_) => match input.parse()? {
                ImplItem::Macro(call) => Member::Macro(Box::new(call)),
                other => Member::Other(other.into_token_stream()),
            },
        });
    }
    Ok(members)
}

impl ToTokens for Block {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let members = self.members.iter().map(|member| match member {
            Member::Function(function) => function.to_token_stream(),
            Member::Macro(call) => call.to_token_stream(),
            Member::Other(other) => other.clone(),
        });
        tokens.extend(self.header.clone());
        tokens.append(group(Delimiter::Brace, self.braces, members.collect()));
    }
}
