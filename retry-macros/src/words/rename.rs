//! Renames `self` token by token, which also reaches inside macro calls.

use crate::tokens::group;
use proc_macro2::{Delimiter, Ident, Spacing, TokenStream, TokenTree};

/// Gives the receiver another name. A `self` in a path, an import or a nested function is not the
/// receiver, and is left alone.
pub(crate) fn rename_self(tokens: TokenStream, name: &str) -> TokenStream {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let mut in_item = false;
    let renamed = tokens.iter().enumerate().map(|(index, token)| {
        let next = tokens.get(index + 1);
        let starts_path = matches!(next, Some(TokenTree::Punct(colon))
            if colon.as_char() == ':' && colon.spacing() == Spacing::Joint);
        match token {
            TokenTree::Group(inner) if in_item => in_item = inner.delimiter() != Delimiter::Brace,
            TokenTree::Group(inner) => {
                return group(inner.delimiter(), inner.span(), rename_self(inner.stream(), name))
                    .into();
            }
            // `fn(..)` is a type, and `use<..>` a bound.
            TokenTree::Ident(word) if word == "fn" || word == "use" => {
                in_item |= starts_path || matches!(next, Some(TokenTree::Ident(_)));
            }
            TokenTree::Ident(word) if word == "self" && !in_item && !starts_path => {
                return Ident::new(name, word.span()).into();
            }
            _ => in_item &= !matches!(token, TokenTree::Punct(end) if end.as_char() == ';'),
        }
        token.clone()
    });
    renamed.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(code: &str) -> TokenStream {
        code.parse().unwrap()
    }

    #[test]
    fn only_the_receiver_is_renamed() {
        for expected in [
            "f(this, self::g)",
            "fn f(self) -> [u8; 1] { self } this",
            "use a::{self}; this",
            "use a::b; f(this)",
            "use ::a::{self}; this",
            "let f: fn(u8) = g(this)",
            "let f: impl T + use<> = g(this)",
        ] {
            let renamed = rename_self(tokens(&expected.replace("this", "self")), "this");
            assert_eq!(renamed.to_string(), tokens(expected).to_string());
        }
    }
}
