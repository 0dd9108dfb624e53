//! Parses the code that `retrying!` runs. A block stays tokens, so half-typed code passes through.

use crate::words::Words;
use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::parse::{Parse, ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Block, Error, Expr, Result, ReturnType, Stmt, Token, Type, braced, token};

/// `async move -> T { .. }`, of which only the braces are needed, or a plain expression.
pub(crate) struct Expression {
    pub is_async: bool,
    pub capture: Option<Token![move]>,
    pub result: Option<Type>,
    pub span: Span,
    pub statements: TokenStream,
}

impl Parse for Expression {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let is_closure =
            input.peek(Token![|]) || input.peek2(Token![|]) && input.peek(Token![async]);
        if is_closure || input.peek(Token![move]) {
            let message = "`retrying!` takes a block, not a closure; write `async { .. }`, or `{ .. }` for blocking code";
            return Err(input.error(message));
        }
        let expression = if starts_with_block(input) { block(input)? } else { plain(input)? };
        expression.check()?;
        Ok(expression)
    }
}

/// Whether a block comes next that is not just the start of a longer expression.
fn starts_with_block(input: ParseStream<'_>) -> bool {
    let ahead = input.fork();
    input.peek(Token![async])
        || input.peek(Token![->])
        || input.peek(token::Brace)
            && block(&ahead).is_ok()
            && (ahead.is_empty() || ahead.peek(Token![,]))
}

fn block(input: ParseStream<'_>) -> Result<Expression> {
    let is_async = input.parse::<Option<Token![async]>>()?.is_some();
    let capture = input.parse()?;
    let result = match input.parse()? {
        ReturnType::Default => None,
        ReturnType::Type(_, written) => Some(*written),
    };
    let statements;
    let span = braced!(statements in input).span.join();
    Ok(Expression { is_async, capture, result, span, statements: statements.parse()? })
}

fn plain(input: ParseStream<'_>) -> Result<Expression> {
    let code: Expr = input.parse()?;
    let (span, statements) = (code.span(), code.to_token_stream());
    Ok(Expression { is_async: false, capture: None, result: None, span, statements })
}

impl Expression {
    /// Refuses two mistakes that rustc would report far from their cause.
    fn check(&self) -> Result<()> {
        let words = Words::of(self.statements.clone());
        if let Some(awaited) =
            words.outer("await").next().filter(|_| !self.is_async && !words.has("async"))
        {
            let message =
                "only an async block can await; write `retrying!(policy, async { .. }).await`";
            return Err(Error::new(awaited.span, message));
        }
        if self.result.is_none()
            && !words.all.iter().any(|used| may_return(&used.word))
            && let Ok(statements) = Block::parse_within.parse2(self.statements.clone())
            && let Some(Stmt::Expr(Expr::Call(last), None)) = statements.last()
            && matches!(&*last.func, Expr::Path(function) if function.path.is_ident("Ok"))
        {
            let start = if self.is_async { "async " } else { "" };
            let message = format!(
                "nothing in this block gives the error's type; name it, as in `{start}-> Result<_, YourError> {{ .. }}`"
            );
            return Err(Error::new_spanned(&last.func, message));
        }
        Ok(())
    }
}

/// Whether this is `return`, or a macro that could hide one. These standard macros hide none.
fn may_return(word: &str) -> bool {
    const STANDARD: &str =
        "assert assert_eq assert_ne dbg eprintln format matches panic println vec";
    let is_standard = |name| STANDARD.split(' ').any(|standard| standard == name);
    word == "return" || word.strip_suffix('!').is_some_and(|name| !is_standard(name))
}
