//! Finds the variables that some code uses, and how it uses them.

use super::usage::{How, Place, Reach, Role, Use, word};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprAssign, Item, Local, Pat, Stmt, Token, UnOp};

#[derive(Default)]
pub(crate) struct Words {
    pub all: Vec<Use>,
    /// Format strings name variables too.
    literals: Vec<String>,
    /// The inner words at the point of the walk.
    scope: Vec<String>,
    place: Place,
}

impl Words {
    pub(crate) fn of(tokens: TokenStream) -> Self {
        let mut words = Self::default();
        match Block::parse_within.parse2(tokens.clone()) {
            Ok(mut statements) => words.statements(&mut statements),
            Err(_) => words.tokens(tokens, ""),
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
        let name = word(variable);
        self.has(&name) || self.formats(&name)
    }

    pub(crate) fn formats(&self, name: &str) -> bool {
        let uses = [format!("{{{name}}}"), format!("{{{name}:"), format!("{name}$")];
        self.literals.iter().any(|literal| uses.iter().any(|form| literal.contains(form)))
    }

    fn note(&mut self, word: String, span: Span, how: How) {
        let (index, is_inner) = (self.all.len(), self.scope.contains(&word));
        self.all.push(Use { word, span, index, how, place: self.place, is_inner });
    }

    /// Follows `expression` down to the variable that it starts from.
    fn operand(&mut self, expression: &mut Expr, how: How) {
        const LENDS: [&str; 5] = ["as_ref", "borrow_mut", "expect", "lock", "unwrap"];
        match expression {
            Expr::Path(path) if path.path.get_ident().is_some() => {
                let name = &path.path.segments[0].ident;
                self.note(word(name), name.span(), how);
            }
            Expr::Paren(inner) => self.operand(&mut inner.expr, how),
            Expr::Group(inner) => self.operand(&mut inner.expr, how),
            Expr::Try(inner) => self.operand(&mut inner.expr, how),
            Expr::Await(inner) => {
                self.operand(&mut inner.base, how);
                self.note("await".into(), inner.await_token.span, How::default());
            }
            Expr::Field(field) => self.operand(&mut field.base, How { reach: Reach::Part, ..how }),
            Expr::Index(element) => {
                self.operand(&mut element.expr, How { reach: Reach::Part, ..how });
                self.visit_expr_mut(&mut element.index);
            }
            Expr::Unary(pointer) if matches!(pointer.op, UnOp::Deref(_)) => {
                self.operand(&mut pointer.expr, How { reach: Reach::Pointee, ..how });
            }
            Expr::Reference(borrow) => {
                let is_changed = borrow.mutability.is_some();
                self.operand(&mut borrow.expr, How { reach: Reach::Borrowed, is_changed, ..how });
            }
            Expr::Tuple(targets) if how.is_changed && how.reach == Reach::Itself => {
                targets.elems.iter_mut().for_each(|target| self.operand(target, how.clone()));
            }
            Expr::MethodCall(call) => {
                let (name, place) = (call.method.to_string(), self.place);
                if name.contains("for_each") {
                    self.place.looped.get_or_insert(self.all.len());
                }
                let how = if LENDS.contains(&&*name) {
                    How { reach: Reach::Lent, is_changed: false, ..how }
                } else if name == "by_ref" {
                    How { reach: Reach::Pointee, is_changed: true, ..how }
                } else {
                    How { role: Role::Method(name.clone()), ..How::default() }
                };
                self.operand(&mut call.receiver, how);
                self.note(format!(".{name}"), call.method.span(), How::default());
                call.args.iter_mut().for_each(|argument| self.operand(argument, passed(&name)));
                self.place = place;
            }
            Expr::Block(inner) => match &mut inner.block.stmts[..] {
                [Stmt::Expr(only, None)] if how.role != Role::Value => {
                    self.operand(only, How { reach: Reach::Pointee, ..how });
                }
                statements => self.statements(statements),
            },
            other => self.compound(other),
        }
    }

    fn compound(&mut self, expression: &mut Expr) {
        let (depth, place, number) = (self.scope.len(), self.place, self.all.len());
        let changed = How { is_changed: true, ..How::default() };
        match expression {
            Expr::Call(call) => {
                self.visit_expr_mut(&mut call.func);
                let mut names = Vec::new();
                if let Expr::Path(function) = &*call.func {
                    names.extend(function.path.segments.iter().map(|it| it.ident.to_string()));
                }
                let name = names[names.len().saturating_sub(2)..].join("::");
                if name.starts_with("SeekFrom::") {
                    self.note(name.clone(), call.paren_token.span.open(), How::default());
                }
                return call.args.iter_mut().for_each(|it| self.operand(it, passed(&name)));
            }
            Expr::Assign(ExprAssign { left, right, .. }) => {
                self.operand(left, changed);
                return self.visit_expr_mut(right);
            }
            Expr::Binary(binary) => {
                let how = if assigns(binary.op) { changed } else { How::default() };
                self.operand(&mut binary.left, how);
                return self.visit_expr_mut(&mut binary.right);
            }
            // These variables last to the end of the `if` or the `while`.
            Expr::Let(test) => {
                self.visit_expr_mut(&mut test.expr);
                return self.visit_pat_mut(&mut test.pat);
            }
            Expr::Loop(_) | Expr::While(_) | Expr::ForLoop(_) => {
                self.place.looped.get_or_insert(number);
            }
            Expr::Closure(syn::ExprClosure { capture, .. })
            | Expr::Async(syn::ExprAsync { capture, .. }) => {
                if let Some(capture) = capture {
                    self.note("move".into(), capture.span, How::default());
                    self.place.moved = Some(number);
                }
                self.scope.extend(["return".into(), "await".into()]);
            }
            Expr::Return(it) => self.note("return".into(), it.return_token.span, How::default()),
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expression);
        self.scope.truncate(depth);
        self.place = place;
    }

    fn statements(&mut self, statements: &mut [Stmt]) {
        let depth = self.scope.len();
        let is_async_trait = matches!(statements.last(), Some(Stmt::Expr(Expr::Path(last), _))
            if last.path.is_ident("__ret"));
        for statement in statements {
            match statement {
                // `#[async_trait]` binds each argument anew. To the user it is the same variable.
                Stmt::Local(Local { pat: Pat::Ident(_), init: Some(init), .. })
                    if is_async_trait =>
                {
                    self.visit_local_init_mut(init);
                }
                other => self.visit_stmt_mut(other),
            }
        }
        self.scope.truncate(depth);
    }

    /// Reads the input of the macro `name`, or half-typed code: each expression that parses, and
    /// each other word.
    fn tokens(&mut self, tokens: TokenStream, name: &str) {
        let depth = self.scope.len();
        let mut how = passed(name);
        if name == "write!" || name == "writeln!" {
            how.role = Role::Method("write_fmt".into());
        }
        let scan = |input: ParseStream<'_>| {
            while !input.is_empty() {
                let is_arm = input.parse::<Option<Token![=>]>>()?.is_some();
                let ahead = input.fork();
                match ahead.parse() {
                    // `name = value` is a field or a format argument here.
                    Ok(Expr::Assign(mut it)) if !is_arm => self.visit_expr_assign_mut(&mut it),
                    Ok(mut it) => self.operand(&mut it, std::mem::replace(&mut how, passed(name))),
                    Err(_) => {
                        match input.parse()? {
                            TokenTree::Group(inner) => self.tokens(inner.stream(), ""),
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
        };
        let _ = scan.parse2(tokens);
        self.scope.truncate(depth);
    }
}

impl VisitMut for Words {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        self.operand(expression, How::default());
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
        self.statements(&mut block.stmts);
    }

    fn visit_local_mut(&mut self, local: &mut Local) {
        let pattern = if let Pat::Type(typed) = &local.pat { &typed.pat } else { &local.pat };
        let is_mutable = matches!(pattern, Pat::Ident(bound) if bound.mutability.is_some());
        if let Some(init) = &mut local.init {
            let role = if is_mutable { Role::Mutable } else { Role::Value };
            self.operand(&mut init.expr, How { role, ..How::default() });
            init.diverge.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
        }
        self.visit_pat_mut(&mut local.pat);
    }

    fn visit_pat_ident_mut(&mut self, bound: &mut syn::PatIdent) {
        self.scope.push(word(&bound.ident));
        visit_mut::visit_pat_ident_mut(self, bound);
    }

    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        match path.get_ident() {
            Some(name) => self.note(word(name), name.span(), How::default()),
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
        let Some(last) = call.path.segments.last() else { return };
        let name = format!("{}!", last.ident);
        self.note(name.clone(), last.ident.span(), How::default());
        self.tokens(call.tokens.clone(), &name);
    }
}

fn passed(callee: &str) -> How {
    let role = if callee.is_empty() { Role::Value } else { Role::Argument(callee.into()) };
    How { role, ..How::default() }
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
        let is_bare = |code| Words::of(tokens(code)).outer("self").any(|it| !it.is_dotted());
        assert!(["self", "f(self); self.a", "self; self"].into_iter().all(is_bare));
        assert!(!["self.a", "self::f()", "other"].into_iter().any(is_bare));
    }

    #[test]
    fn a_change_counts_unless_it_is_to_another_variable() {
        let is_changed = |code| Words::of(tokens(code)).outer("a").any(Use::rebinds);
        let changes = ["{ a += 1 }", "f(&mut a)", "{ let a; } a = 1", "select! { _ = b => a = 1 }"];
        assert!(changes.into_iter().all(is_changed));
        let others = ["b = 1", "b.a = 1", "let a; a = 1", "|mut a| a = 1", "log!(a = 1)"];
        assert!(!others.into_iter().any(is_changed));
    }
}
