//! Looks through and edits tokens without parsing them, which also reaches inside macro calls.

use crate::parse::function::group;
use proc_macro2::{Delimiter, Ident, Spacing, TokenStream, TokenTree};
use std::collections::HashSet;
use syn::ext::IdentExt;

/// The words of some code that could be variables or keywords.
#[derive(Default)]
pub(crate) struct Words {
    found: HashSet<String>,
    /// Format strings name variables too.
    literals: Vec<String>,
    /// Whether `self` stands anywhere but before a `.`, where it could be moved.
    pub bare_self: bool,
}

impl Words {
    pub(crate) fn of(tokens: TokenStream) -> Self {
        let mut words = Self::default();
        words.add(tokens);
        words
    }

    fn add(&mut self, tokens: TokenStream) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        for (index, token) in tokens.iter().enumerate() {
            let (before, after) = (&tokens[..index], &tokens[index + 1..]);
            match token {
                TokenTree::Group(group) => self.add(group.stream()),
                TokenTree::Literal(literal) => self.literals.push(literal.to_string()),
                TokenTree::Ident(word) if !is_member(before) && !is_path_separator(after) => {
                    let word = word.unraw().to_string();
                    self.bare_self |= word == "self" && !is(after.first(), '.');
                    self.found.insert(word);
                }
                _ => {}
            }
        }
    }

    pub(crate) fn has(&self, word: &str) -> bool {
        self.found.contains(word)
    }

    /// Whether the variable may be used, also by a format string.
    pub(crate) fn names(&self, variable: &Ident) -> bool {
        let name = variable.unraw().to_string();
        self.has(&name) || self.formats(&name)
    }

    pub(crate) fn formats(&self, name: &str) -> bool {
        let uses = [format!("{{{name}}}"), format!("{{{name}:"), format!("{name}$")];
        self.literals.iter().any(|literal| uses.iter().any(|form| literal.contains(form)))
    }
}

fn is(token: Option<&TokenTree>, expected: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == expected)
}

/// After one dot, not after the two of a range.
fn is_member(before: &[TokenTree]) -> bool {
    let mut before = before.iter().rev();
    is(before.next(), '.') && !is(before.next(), '.')
}

fn is_path_separator(after: &[TokenTree]) -> bool {
    matches!(after, [TokenTree::Punct(first), second, ..]
        if first.as_char() == ':' && first.spacing() == Spacing::Joint && is(Some(second), ':'))
}

/// Gives the receiver another name. `self` in a path, an import or a nested function is not it.
pub(crate) fn rename_self(tokens: TokenStream, name: &str) -> TokenStream {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let mut in_item = false;
    let renamed = tokens.iter().enumerate().map(|(index, token)| {
        let after = &tokens[index + 1..];
        match token {
            TokenTree::Group(inner) if in_item => in_item = inner.delimiter() != Delimiter::Brace,
            TokenTree::Group(inner) => {
                return group(inner.delimiter(), inner.span(), rename_self(inner.stream(), name))
                    .into();
            }
            // `fn(..)` is a type, and `use<..>` a bound.
            TokenTree::Ident(word) if word == "fn" || word == "use" => {
                in_item |=
                    matches!(after.first(), Some(TokenTree::Ident(_))) || is_path_separator(after);
            }
            TokenTree::Ident(word) if word == "self" && !in_item && !is_path_separator(after) => {
                return Ident::new(name, word.span()).into();
            }
            _ => in_item &= !is(Some(token), ';'),
        }
        token.clone()
    });
    renamed.collect()
}

#[cfg(test)]
mod tests {
    use super::{Words, rename_self};
    use proc_macro2::TokenStream;

    fn tokens(code: &str) -> TokenStream {
        code.parse().unwrap()
    }

    #[test]
    fn members_and_path_prefixes_are_not_variables() {
        for code in ["a", "f(b, a)", "0..a", "a: ::T", "a:&T", "a+:", "r#a"] {
            assert!(Words::of(tokens(code)).has("a"), "{code}");
        }
        for code in ["b.a", "a::b", "\"a\""] {
            assert!(!Words::of(tokens(code)).has("a"), "{code}");
        }
    }

    #[test]
    fn self_is_bare_unless_a_dot_follows() {
        let is_bare = |code| Words::of(tokens(code)).bare_self;
        assert!(["self", "f(self); self.a", "self; self"].into_iter().all(is_bare));
        assert!(!["self.a", "self::f()", "other"].into_iter().any(is_bare));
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
