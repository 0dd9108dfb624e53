//! Finds out from its tokens whether a body calls a function or a method. A macro cannot resolve
//! names, so this goes by how the name is written.

use crate::parse::function::Function;
use crate::words::ASYNC_TRAIT_SELF;
use proc_macro2::{TokenStream, TokenTree};

/// What stands in front of a name.
#[derive(Clone, Copy, PartialEq)]
enum Through {
    /// `name`, `crate::jobs::name`
    Path,
    /// `self.name`, `Self::name`
    Own,
    /// `Tree::name`, which may be the function's own type.
    Type,
    /// `client.name`, `self.client.name`
    OtherValue,
}

/// Whether the function may be inside itself. In doubt it may: that costs a few instructions, and
/// changes nothing unless it really is.
pub(crate) fn is_recursive(function: &Function) -> bool {
    let (body, name) = (function.statements.to_string(), function.signature.ident.to_string());
    // The text is searched first, which is quicker.
    if !body.contains(&name) {
        return false;
    }
    // `child.walk()` looks like `client.get()`, but an `async fn` can call itself only through a box.
    let may_call_another = function.signature.asyncness.is_none()
        || ["Box", "boxed", "spawn"].iter().any(|word| body.contains(word));
    let is_method = function.signature.receiver().is_some();
    uses(function.statements.clone(), &name).into_iter().any(|through| match through {
        Through::Path => !is_method,
        Through::Own | Through::Type => true,
        Through::OtherValue => is_method && may_call_another,
    })
}

/// Whether the body of `caller` surely names `method`, which is of the same type.
pub(crate) fn calls_sibling(caller: &Function, method: &Function) -> bool {
    uses(caller.statements.clone(), &method.signature.ident.to_string()).contains(&Through::Own)
}

fn uses(code: TokenStream, name: &str) -> Vec<Through> {
    let tokens: Vec<TokenTree> = code.into_iter().collect();
    let mut found = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(inner) => found.extend(uses(inner.stream(), name)),
            TokenTree::Ident(word) if word == name => {
                found.extend(through(&tokens[..index], tokens.get(index + 1)));
            }
            _ => {}
        }
    }
    found
}

/// It is `None` for a field, and for a function of another crate, as in `reqwest::get`.
fn through(before: &[TokenTree], next: Option<&TokenTree>) -> Option<Through> {
    let mut before = before.iter().rev().map(ToString::to_string);
    let mut step = || before.next().unwrap_or_default();
    match &*step() {
        "." => {
            let is_called = next.is_some_and(|next| next.to_string().starts_with(['(', ':']));
            let receiver = step();
            let is_own = receiver == "self" || receiver == ASYNC_TRAIT_SELF;
            is_called.then_some(if is_own { Through::Own } else { Through::OtherValue })
        }
        ":" if step() == ":" => {
            let mut segment = step();
            if segment == "Self" {
                return Some(Through::Own);
            } else if !segment.starts_with(char::is_lowercase) {
                return Some(Through::Type);
            }
            while !["crate", "self", "super"].contains(&&*segment) {
                segment = (step() == ":" && step() == ":").then(&mut step)?;
            }
            Some(Through::Path)
        }
        _ => Some(Through::Path),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_recursive_only_if_the_name_may_be_its_own() {
        let is_recursive = |code: &str| is_recursive(&syn::parse_str(code).unwrap());
        for recursive in [
            "fn get() { get() }",
            "fn get() { items.map(get) }",
            "fn get() { crate::cache::get() }",
            "fn get() { Tree::get() }",
            "fn get() { <Tree>::get() }",
            "fn get(&self) { self.child.get() }",
            "async fn get(&self) { wrap(self.get()).await }",
            "async fn get(&self) { Box::pin(child.get::<u8>()).await }",
        ] {
            assert!(is_recursive(recursive), "{recursive}");
        }
        for plain in [
            "fn get() { client.get() }",
            "fn get() { reqwest::blocking::get() }",
            "fn get() { target() }",
            "fn get(&self) { self.get + get() }",
            "async fn get(&self) { self.client.get().await }",
        ] {
            assert!(!is_recursive(plain), "{plain}");
        }
    }
}
