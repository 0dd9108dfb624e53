//! Finds the code to retry: the whole body, or the async block that a plain `fn` returns.

use crate::model::result;
use crate::parse::function::Function;
use crate::tokens::{at, code, group};
use crate::words::Words;
use proc_macro2::{Delimiter, Group, Span, TokenStream};
use quote::{ToTokens, TokenStreamExt};
use syn::parse::Parser;
use syn::{
    Block, Error, Expr, ExprAsync, Local, Pat, Result, ReturnType, Signature, Stmt, Token, Type,
};

pub(crate) enum Shape {
    /// `fn f() -> Result<..> { BODY }`
    Blocking,
    /// `async fn f() -> Result<..> { BODY }`
    Async,
    /// `fn f() -> impl Future<..> { statements; async move { BODY } }`, boxed or not.
    Future(Vec<Stmt>),
    /// `fn f() -> Pin<..> { Box::pin(async move { let x = x; ..; let __ret: R = { BODY }; __ret }) }`
    AsyncTrait(Vec<Stmt>),
}

/// The code of one attempt.
pub(crate) struct Body {
    pub block: Group,
    pub result: TokenStream,
    /// Where the user wrote the result's type.
    pub span: Span,
}

impl Shape {
    pub(crate) fn of(function: &Function) -> Result<(Self, Body)> {
        let signature = &function.signature;
        if let Some(constness) = signature.constness {
            return Err(Error::new(
                constness.span,
                "a `const fn` cannot wait between attempts; remove `const`",
            ));
        }
        let ReturnType::Type(_, written) = &signature.output else {
            return Err(no_result(function));
        };
        let mut body = Body {
            block: function.block(function.statements.clone()),
            result: result::nameable(written),
            span: at(written),
        };
        if signature.asyncness.is_some() {
            return Ok((Self::Async, body));
        }
        let is_result = result::named(written).is_some_and(|(name, _)| name == "Result");
        if is_result || !function.statements.to_string().contains("async") {
            return Ok((Self::Blocking, body));
        }
        let mut statements = Block::parse_within.parse2(function.statements.clone())?;
        let Some(future) = returned_block(&mut statements) else {
            return Ok((Self::Blocking, body));
        };
        if Self::returns_nothing(signature) {
            return Err(no_result(function));
        }
        if let Some((result, block)) = async_trait_body(future) {
            let body =
                Body { block: braced(block), result: result.to_token_stream(), span: at(result) };
            return Ok((Self::AsyncTrait(statements), body));
        }
        body.block = braced(&future.block);
        body.result = result::output_of(written);
        refuse_early_returns(&statements[..statements.len() - 1])?;
        Ok((Self::Future(statements), body))
    }

    /// Whether `function` is async or returns an async block.
    pub(crate) fn is_future(function: &Function) -> bool {
        function.signature.asyncness.is_some()
            || Block::parse_within
                .parse2(function.statements.clone())
                .is_ok_and(|mut statements| returned_block(&mut statements).is_some())
    }

    /// Whether the written type is a future whose output could be a `Result`.
    pub(crate) fn promises_result(signature: &Signature) -> bool {
        matches!(&signature.output, ReturnType::Type(_, written) if result::may_promise_result(written))
    }

    /// Whether the function has no return type, or returns a future whose output is `()`.
    pub(crate) fn returns_nothing(signature: &Signature) -> bool {
        let ReturnType::Type(_, written) = &signature.output else { return true };
        signature.asyncness.is_none()
            && matches!(result::written_output(written), Some(Type::Tuple(unit)) if unit.elems.is_empty())
    }

    pub(crate) fn is_async(&self) -> bool {
        !matches!(self, Self::Blocking)
    }

    /// The `let` statements that run once, ahead of the body, and bind variables for it.
    pub(crate) fn locals(&mut self) -> Vec<&mut Local> {
        let statements = match self {
            Self::Blocking | Self::Async => None,
            Self::Future(statements) => Some(&mut statements[..]),
            Self::AsyncTrait(statements) => returned_block(statements).map(|future| {
                let ahead_of_body = future.block.stmts.len() - 2;
                &mut future.block.stmts[..ahead_of_body]
            }),
        };
        let locals = statements.into_iter().flatten().filter_map(|statement| match statement {
            Stmt::Local(local) => Some(local),
            _ => None,
        });
        locals.collect()
    }

    /// The function's new statements. `settings` run where the arguments are as the user named
    /// them, and `attempts` replaces the body. What surrounds it is kept, so that an attribute
    /// below this one still recognises the shape.
    pub(crate) fn assemble(self, settings: &TokenStream, attempts: &TokenStream) -> TokenStream {
        let verbatim = |tokens| vec![Stmt::Expr(Expr::Verbatim(tokens), None)];
        match self {
            Self::Blocking | Self::Async => code!(#settings #attempts),
            Self::Future(mut statements) => {
                if let Some(future) = returned_block(&mut statements) {
                    future.capture.get_or_insert(Token![move](future.async_token.span));
                    future.block.stmts = verbatim(attempts.clone());
                }
                // Clippy would blame the user for items that follow our statements.
                let items = statements.iter().take_while(|next| matches!(next, Stmt::Item(_)));
                let (items, rest) = statements.split_at(items.count());
                code!(#(#items)* #settings #(#rest)*)
            }
            Self::AsyncTrait(mut statements) => {
                if let Some((_, block)) = returned_block(&mut statements).and_then(async_trait_body)
                {
                    block.stmts = verbatim(code!(#settings #attempts));
                }
                code!(#(#statements)*)
            }
        }
    }
}

fn no_result(function: &Function) -> Error {
    Error::new(
        function.signature.ident.span(),
        "a retried function must return a `Result`, as an `Err` is what triggers a retry; add `-> Result<(), YourError>`",
    )
}

fn braced(block: &Block) -> Group {
    let mut statements = TokenStream::new();
    statements.append_all(&block.stmts);
    group(Delimiter::Brace, block.brace_token.span.join(), statements)
}

fn returned_block(statements: &mut [Stmt]) -> Option<&mut ExprAsync> {
    match statements.last_mut()? {
        Stmt::Expr(tail, None) | Stmt::Expr(tail @ Expr::Return(_), _) => unwrapped(tail),
        _ => None,
    }
}

/// Looks only through wrappers that keep the output: `block_on(async { .. })` is a blocking body.
fn unwrapped(expression: &mut Expr) -> Option<&mut ExprAsync> {
    const METHODS: [&str; 6] =
        ["boxed", "boxed_local", "fuse", "in_current_span", "instrument", "into"];
    match expression {
        Expr::Async(future) => Some(future),
        Expr::Paren(inner) => unwrapped(&mut inner.expr),
        Expr::Group(inner) => unwrapped(&mut inner.expr),
        Expr::Cast(inner) => unwrapped(&mut inner.expr),
        Expr::Return(inner) => unwrapped(inner.expr.as_mut()?),
        Expr::MethodCall(call) if METHODS.iter().any(|name| call.method == name) => {
            unwrapped(&mut call.receiver)
        }
        Expr::Call(call) if is_boxing(&call.func) => unwrapped(call.args.first_mut()?),
        _ => None,
    }
}

/// `Box::pin`, `Box::new`, `Pin::from` and the like.
fn is_boxing(function: &Expr) -> bool {
    let Expr::Path(function) = function else { return false };
    let owner = function.path.segments.iter().nth_back(1);
    owner.is_some_and(|owner| owner.ident == "Box" || owner.ident == "Pin")
}

/// `R` and the block in `let __ret: R = { .. }; __ret`.
fn async_trait_body(future: &mut ExprAsync) -> Option<(&Type, &mut Block)> {
    let [.., Stmt::Local(Local { pat: Pat::Type(typed), init: Some(init), .. }), _] =
        &mut future.block.stmts[..]
    else {
        return None;
    };
    match (&*typed.pat, &mut *init.expr) {
        (Pat::Ident(name), Expr::Block(body)) if name.ident == "__ret" => {
            Some((&typed.ty, &mut body.block))
        }
        _ => None,
    }
}

fn refuse_early_returns(statements: &[Stmt]) -> Result<()> {
    let returns = |it: &&Stmt| Words::of(it.to_token_stream()).outer("return").next().is_some();
    statements.iter().find(returns).map_or(Ok(()), |statement| {
        Err(Error::new_spanned(
            statement,
            "a future returned from here would not be retried; move this statement into the final `async` block",
        ))
    })
}
