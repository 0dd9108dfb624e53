//! Finds the variables that some code uses, and how it uses them.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprGroup, ExprParen, Item, Token};

/// What an expression does with a variable.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// It takes the value, and so could move it.
    Whole,
    /// It names a field or a method.
    Part,
    /// It assigns to it, or borrows it mutably.
    Changed,
}

/// One use of a variable, of a macro such as `bail!`, or of `return`, `await` or `move`.
pub(crate) struct Use {
    pub word: String,
    pub span: Span,
    pub role: Role,
    /// Whether it means a variable that the code declares itself, or a closure or block of its own.
    pub is_inner: bool,
}

#[derive(Default)]
pub(crate) struct Words {
    pub all: Vec<Use>,
    /// Format strings name variables too.
    literals: Vec<String>,
    /// The inner words at the point of the walk.
    scope: Vec<String>,
}

impl Words {
    pub(crate) fn of(tokens: TokenStream) -> Self {
        let mut words = Self::default();
        match Block::parse_within.parse2(tokens.clone()) {
            Ok(mut all) => all.iter_mut().for_each(|statement| words.visit_stmt_mut(statement)),
            Err(_) => words.visit_token_stream_mut(&mut { tokens }),
        }
        words
    }

    /// Inner words count too, because a macro's hygiene can keep a `let` from hiding a variable.
    pub(crate) fn has(&self, word: &str) -> bool {
        self.all.iter().any(|used| used.word == word)
    }

    /// The uses that mean something outside the code.
    pub(crate) fn outer(&self, word: &str) -> impl Iterator<Item = &Use> {
        self.all.iter().filter(move |used| used.word == word && !used.is_inner)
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

    fn note(&mut self, word: String, span: Span, role: Role) {
        self.all.push(Use { is_inner: self.scope.contains(&word), word, span, role });
    }

    fn operand(&mut self, operand: &mut Expr, role: Role) {
        match operand {
            Expr::Path(path) if path.path.get_ident().is_some() => {
                let name = &path.path.segments[0].ident;
                self.note(name.unraw().to_string(), name.span(), role);
            }
            Expr::Paren(ExprParen { expr, .. }) | Expr::Group(ExprGroup { expr, .. }) => {
                self.operand(expr, role);
            }
            other => self.visit_expr_mut(other),
        }
    }

    /// Reads a macro's input, or half-typed code: each expression that parses, and each other word.
    fn scan(&mut self, input: ParseStream<'_>) -> syn::Result<()> {
        while !input.is_empty() {
            let is_arm = input.parse::<Option<Token![=>]>>()?.is_some();
            let ahead = input.fork();
            match ahead.parse() {
                // `name = value` is a field or a format argument here.
                Ok(Expr::Assign(mut field)) if !is_arm => self.visit_expr_assign_mut(&mut field),
                Ok(mut expression) => self.visit_expr_mut(&mut expression),
                Err(_) => {
                    match input.parse()? {
                        TokenTree::Group(inner) => self.visit_token_stream_mut(&mut inner.stream()),
                        TokenTree::Ident(word) => self.visit_path_mut(&mut word.into()),
                        TokenTree::Literal(literal) => self.literals.push(literal.to_string()),
                        TokenTree::Punct(_) => {}
                    }
                    continue;
                }
            }
            input.advance_to(&ahead);
        }
        Ok(())
    }

    fn enclosed(&mut self, capture: Option<Token![move]>) {
        capture.inspect(|capture| self.note("move".into(), capture.span, Role::Whole));
        self.scope.extend(["return".into(), "await".into()]);
    }
}

impl VisitMut for Words {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        let depth = self.scope.len();
        match expression {
            Expr::Field(field) => return self.operand(&mut field.base, Role::Part),
            Expr::MethodCall(call) => {
                self.operand(&mut call.receiver, Role::Part);
                return call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            Expr::Reference(borrow) if borrow.mutability.is_some() => {
                return self.operand(&mut borrow.expr, Role::Changed);
            }
            Expr::Assign(syn::ExprAssign { left, right, .. }) => {
                self.operand(left, Role::Changed);
                return self.visit_expr_mut(right);
            }
            Expr::Binary(binary) if assigns(binary.op) => {
                self.operand(&mut binary.left, Role::Changed);
                return self.visit_expr_mut(&mut binary.right);
            }
            // These variables last to the end of the `if` or the `while`.
            Expr::Let(test) => {
                self.visit_expr_mut(&mut test.expr);
                return self.visit_pat_mut(&mut test.pat);
            }
            Expr::Binary(both) => return self.visit_expr_binary_mut(both),
            Expr::Closure(closure) => self.enclosed(closure.capture),
            Expr::Async(future) => self.enclosed(future.capture),
            Expr::Await(it) => self.note("await".into(), it.await_token.span, Role::Whole),
            Expr::Return(it) => self.note("return".into(), it.return_token.span, Role::Whole),
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expression);
        self.scope.truncate(depth);
    }

    fn visit_expr_for_loop_mut(&mut self, each: &mut syn::ExprForLoop) {
        self.visit_expr_mut(&mut each.expr);
        self.visit_pat_mut(&mut each.pat);
        self.visit_block_mut(&mut each.body);
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        let depth = self.scope.len();
        visit_mut::visit_arm_mut(self, arm);
        self.scope.truncate(depth);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        let depth = self.scope.len();
        visit_mut::visit_block_mut(self, block);
        self.scope.truncate(depth);
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        local.init.iter_mut().for_each(|init| self.visit_local_init_mut(init));
        self.visit_pat_mut(&mut local.pat);
    }

    fn visit_pat_ident_mut(&mut self, bound: &mut syn::PatIdent) {
        self.scope.push(bound.ident.unraw().to_string());
        visit_mut::visit_pat_ident_mut(self, bound);
    }

    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        match path.get_ident() {
            Some(word) => self.note(word.unraw().to_string(), word.span(), Role::Whole),
            None => visit_mut::visit_path_mut(self, path),
        }
    }

    fn visit_lit_str_mut(&mut self, literal: &mut syn::LitStr) {
        self.literals.push(literal.value());
    }

    /// Of the items, only a `macro_rules!` can see the variables around it.
    fn visit_item_mut(&mut self, item: &mut Item) {
        if let Item::Macro(item) = item {
            self.visit_macro_mut(&mut item.mac);
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        if let Some(name) = call.path.segments.last() {
            self.note(format!("{}!", name.ident), name.ident.span(), Role::Whole);
        }
        self.visit_token_stream_mut(&mut call.tokens);
    }

    fn visit_token_stream_mut(&mut self, tokens: &mut TokenStream) {
        let depth = self.scope.len();
        let _ = (|input: ParseStream<'_>| self.scan(input)).parse2(tokens.clone());
        self.scope.truncate(depth);
    }
}

fn assigns(operator: syn::BinOp) -> bool {
    let operator = operator.to_token_stream().to_string();
    operator.ends_with('=') && !["==", "!=", "<=", ">="].contains(&&*operator)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(code: &str) -> TokenStream {
        code.parse().unwrap()
    }

    #[test]
    fn members_and_path_prefixes_are_not_variables() {
        for code in ["a", "f(b, a)", "0..a", "a: ::T", "a:&T", "a+:", "r#a", "m!(b = %a)"] {
            assert!(Words::of(tokens(code)).has("a"), "{code}");
        }
        for code in ["b.a", "a::b", "b::a", "fn f() { a }", "\"a\""] {
            assert!(!Words::of(tokens(code)).has("a"), "{code}");
        }
    }

    #[test]
    fn self_is_bare_unless_a_dot_follows() {
        let is_bare = |code| Words::of(tokens(code)).outer("self").any(|it| it.role == Role::Whole);
        assert!(["self", "f(self); self.a", "self; self"].into_iter().all(is_bare));
        assert!(!["self.a", "self::f()", "other"].into_iter().any(is_bare));
    }

    #[test]
    fn a_change_counts_unless_it_is_to_another_variable() {
        let is_changed =
            |code| Words::of(tokens(code)).outer("a").any(|it| it.role == Role::Changed);
        let changes = ["{ a += 1 }", "f(&mut a)", "{ let a; } a = 1", "select! { _ = b => a = 1 }"];
        assert!(changes.into_iter().all(is_changed));
        let others = ["b = 1", "b.a = 1", "let a; a = 1", "|mut a| a = 1", "log!(a = 1)"];
        assert!(!others.into_iter().any(is_changed));
    }
}
