//! Looks through and edits tokens without parsing them, which also reaches inside macro calls.

use crate::tokens::group;
use proc_macro2::{Delimiter, Ident, Spacing, Span, TokenStream, TokenTree};
use std::collections::HashSet;
use syn::ext::IdentExt;

/// The words of some code that could be variables or keywords.
#[derive(Default)]
pub(crate) struct Words {
    found: HashSet<String>,
    /// Format strings name variables too.
    literals: Vec<String>,
    /// Whether `self` is used without a `.` after it. Such a use could move it.
    pub bare_self: bool,
    /// Where the first `.await` is.
    pub awaited: Option<Span>,
    /// Whether there is a `return`, or a macro that could hold one.
    pub may_return: bool,
    /// Whether there is a `_` that is not the lifetime `'_`.
    pub inferred: bool,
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
                    self.may_return |= word == "return" || is_macro_call(&word, after);
                    self.inferred |= word == "_" && !is(before.last(), '\'');
                    self.found.insert(word);
                }
                TokenTree::Ident(word) if word == "await" => {
                    self.awaited.get_or_insert(word.span());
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

/// Whether this is a call of a macro that could hide a `return`. The standard macros that are
/// listed here hide none.
fn is_macro_call(name: &str, after: &[TokenTree]) -> bool {
    const STANDARD: [&str; 10] = [
        "assert",
        "assert_eq",
        "assert_ne",
        "dbg",
        "eprintln",
        "format",
        "matches",
        "panic",
        "println",
        "vec",
    ];
    matches!(after, [bang, TokenTree::Group(_), ..] if is(Some(bang), '!'))
        && !STANDARD.contains(&name)
}

/// Where `tokens` assign to the variable `name` or borrow it mutably, unless they declare a
/// variable of that name themselves.
pub(crate) fn changes(tokens: &TokenStream, name: &Ident) -> Option<Span> {
    let (mut changed, mut declared) = (None, false);
    find_changes(tokens, name, false, &mut changed, &mut declared);
    changed.filter(|_| !declared)
}

/// In a macro call, `name = value` may be a field or a format argument.
fn find_changes(
    tokens: &TokenStream,
    name: &Ident,
    in_macro: bool,
    changed: &mut Option<Span>,
    declared: &mut bool,
) {
    let tokens: Vec<TokenTree> = tokens.clone().into_iter().collect();
    for (index, token) in tokens.iter().enumerate() {
        let (before, after) = (&tokens[..index], &tokens[index + 1..]);
        match token {
            TokenTree::Group(inner) => {
                let in_macro = in_macro || is(before.last(), '!');
                find_changes(&inner.stream(), name, in_macro, changed, declared);
            }
            TokenTree::Ident(word) if word == name && !is_member(before) => {
                let previous = before.last().map(ToString::to_string).unwrap_or_default();
                let is_borrowed = previous == "mut" && is(before.iter().nth_back(1), '&');
                *declared |= previous == "let" || previous == "mut" && !is_borrowed;
                let is_assigned = match operator(after).as_str() {
                    "=" => !in_macro,
                    "==" | "!=" | "<=" | ">=" | "..=" => false,
                    other => other.ends_with('='),
                };
                if is_borrowed || is_assigned && previous != "*" {
                    changed.get_or_insert(word.span());
                }
            }
            _ => {}
        }
    }
}

/// The punctuation that `tokens` start with, such as `+=`.
fn operator(tokens: &[TokenTree]) -> String {
    let mut operator = String::new();
    for token in tokens {
        let TokenTree::Punct(punct) = token else { break };
        operator.push(punct.as_char());
        if punct.spacing() == Spacing::Alone {
            break;
        }
    }
    operator
}

/// Whether the next word is a field or a method: it follows one dot, and not the two of a range.
fn is_member(before: &[TokenTree]) -> bool {
    let mut before = before.iter().rev();
    is(before.next(), '.') && !is(before.next(), '.')
}

fn is_path_separator(after: &[TokenTree]) -> bool {
    matches!(after, [TokenTree::Punct(first), second, ..]
        if first.as_char() == ':' && first.spacing() == Spacing::Joint && is(Some(second), ':'))
}

/// Gives the receiver another name. A `self` in a path, an import or a nested function is not the
/// receiver, and is left alone.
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
    use super::*;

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

    #[test]
    fn a_return_may_be_written_or_hidden_in_a_macro() {
        let may_return = |code| Words::of(tokens(code)).may_return;
        assert!(["a; return b", "bail!(a); b"].into_iter().all(may_return));
        assert!(!["a(b)", "format!(a)", "a != (b)"].into_iter().any(may_return));
    }

    #[test]
    fn a_placeholder_and_an_await_are_told_from_their_like() {
        let inferred = ["Vec<_>", "Cow<'_, str>"].map(|code| Words::of(tokens(code)).inferred);
        let awaited = ["a.await", "a.wait"].map(|code| Words::of(tokens(code)).awaited.is_some());
        assert_eq!([inferred, awaited], [[true, false]; 2]);
    }

    #[test]
    fn a_change_counts_unless_it_is_to_another_variable() {
        let name = Ident::new("a", Span::call_site());
        let is_changed = |code: &str| changes(&tokens(code), &name).is_some();
        assert!(["{ a += 1 }", "f(&mut a)"].into_iter().all(is_changed));
        let others = ["b = 1", "b.a = 1", "let a; a = 1", "let mut a; a = 1", "log!(a = 1)"];
        assert!(!others.into_iter().any(is_changed));
    }
}
