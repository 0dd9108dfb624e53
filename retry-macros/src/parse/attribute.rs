//! Parses what stands between an attribute's parentheses.

use crate::model::attribute::{Attribute, Strategy, ungrouped};
use crate::model::options::{Form, Key, Options, Spec, TABLE, Written};
use crate::parse::expression::Expression;
use crate::parse::suggest;
use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, ExprLit, Ident, Path, Result, Token, parenthesized, token};

pub(crate) fn parse(strategy: Strategy, tokens: TokenStream) -> Result<Attribute> {
    let mut reader = Reader::new(strategy);
    (|input: ParseStream<'_>| reader.read(input)).parse2(tokens)?;
    reader.finish()
}

/// Parses the input of `retrying!`, which ends in the code to retry.
pub(crate) fn with_expression(tokens: TokenStream) -> Result<(Attribute, Expression)> {
    let mut reader = Reader::new(Strategy::Expression);
    (|input: ParseStream<'_>| reader.read(input)).parse2(tokens)?;
    let Some(expression) = reader.expression.take() else {
        let message = format!(
            "`retrying!` takes a policy, then any options, then the code to retry; write it as in {}",
            Strategy::Expression.example()
        );
        return Err(Error::new(Span::call_site(), message));
    };
    Ok((reader.finish()?, expression))
}

struct Reader {
    strategy: Strategy,
    values: Vec<Option<Expr>>,
    options: Options,
    named: Vec<String>,
    expression: Option<Expression>,
}

impl Reader {
    fn new(strategy: Strategy) -> Self {
        let values = vec![None; strategy.values().len()];
        Self { strategy, values, options: Options::default(), named: Vec::new(), expression: None }
    }

    fn read(&mut self, input: ParseStream<'_>) -> Result<()> {
        while !input.is_empty() {
            if self.expression.is_some() {
                return Err(input.error("the code to retry comes last; move this ahead of it"));
            } else if self.is_named(input) {
                self.named(input)?;
            } else if self.is_expression(input) {
                self.expression = Some(input.parse()?);
            } else {
                self.positional(expression(input)?)?;
            }
            if !input.is_empty() {
                input.parse::<Token![,]>().map_err(|_| input.error("add a comma before this"))?;
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<Attribute> {
        let has_policy = self.has_policy();
        let Self { strategy, mut values, options, .. } = self;
        if has_policy {
            values.retain(Option::is_some);
        }
        let values = values.into_iter().zip(strategy.values()).map(|(value, name)| {
            let message = || format!("`{name}` is missing; write it as in {}", strategy.example());
            value.ok_or_else(|| Error::new(Span::call_site(), message()))
        });
        Attribute::new(strategy, values.collect::<Result<_>>()?, options)
    }

    fn has_policy(&self) -> bool {
        self.values.iter().all(Option::is_some)
            || !self.strategy.is_constant() && self.options.has_any(&[Key::Profile, Key::Backoff])
    }

    /// Whether a name comes next. Once all the positional values are given, any word is taken for a
    /// name, so that a misspelt `keep(..)` or `catch_panics` gets a suggestion.
    fn is_named(&self, input: ParseStream<'_>) -> bool {
        let after = input.fork();
        let Ok(word) = after.call(Ident::parse_any) else {
            return false;
        };
        let assigns = after.peek(Token![=]) && !after.peek(Token![==]);
        let labels = after.peek(Token![:]) && !after.peek(Token![::]);
        let stands_alone = after.is_empty() || after.peek(Token![,]) || after.peek(token::Paren);
        let expected = word == "keep"
            || word == "restore"
            || word == "catch_panics"
            || self.has_policy() && !self.is_expression(input);
        assigns || labels || (stands_alone && expected)
    }

    /// Whether the code that `retrying!` runs comes next: a block, or whatever comes last.
    fn is_expression(&self, input: ParseStream<'_>) -> bool {
        if self.strategy != Strategy::Expression {
            return false;
        }
        let ahead = input.fork();
        let is_last = ahead.parse::<Expr>().is_err()
            || ahead.parse::<Option<Token![,]>>().is_ok() && ahead.is_empty();
        input.peek(Token![async]) || self.has_policy() && (is_last || input.peek(token::Brace))
    }

    fn positional(&mut self, value: Expr) -> Result<()> {
        let example = self.strategy.example();
        let message = match self.values.iter_mut().find(|slot| slot.is_none()) {
            Some(slot) if self.named.is_empty() => {
                *slot = Some(value);
                return Ok(());
            }
            Some(_) => format!(
                "a value without a name cannot follow a named one; name it, or move it first as in {example}"
            ),
            None if self.strategy == Strategy::Expression => format!(
                "one value too many; write {example}, with a policy such as `RetryPolicy::fixed_delay(4, delay)`"
            ),
            None => {
                format!("one value too many; write {example}, then any options as `name = value`")
            }
        };
        Err(Error::new_spanned(value, message))
    }

    fn named(&mut self, input: ParseStream<'_>) -> Result<()> {
        let word = input.call(Ident::parse_any)?;
        let name = word.to_string();
        let position = self.strategy.values().iter().position(|value| *value == name);
        if self.named.contains(&name) || position.is_some_and(|index| self.values[index].is_some())
        {
            return Err(Error::new(word.span(), format!("`{name}` is given twice; remove one")));
        }
        if let Some(index) = position {
            let value = assigned(input, &word, &format!("{name} = value"), expression)?;
            self.values[index] = Some(value);
        } else if let Some(spec) = TABLE.iter().find(|spec| spec.name == name) {
            self.option(input, word, spec)?;
        } else {
            return Err(Error::new(word.span(), self.unknown(&name)));
        }
        self.named.push(name);
        Ok(())
    }

    fn option(&mut self, input: ParseStream<'_>, name: Ident, spec: &'static Spec) -> Result<()> {
        let (options, usage) = (&mut self.options, &spec.usage());
        match spec.form {
            Form::Variable => options.context = Some(assigned(input, &name, usage, context_name)?),
            Form::Module => options.krate = Some(assigned(input, &name, usage, crate_path)?),
            Form::List if input.peek(token::Paren) => {
                let list = if name == "keep" { &mut options.keep } else { &mut options.restore };
                *list = listed(input, &name)?;
            }
            Form::Flag if input.is_empty() || input.peek(Token![,]) => options.catch_panics = true,
            Form::List | Form::Flag => return Err(misused(name.span(), usage)),
            Form::Setting | Form::Hook | Form::Call(_) | Form::AsyncCall(_) => {
                let value = assigned(input, &name, usage, expression)?;
                options.written.push(Written { spec, name, value });
            }
        }
        Ok(())
    }

    fn unknown(&self, name: &str) -> String {
        let owner = [Strategy::Fixed, Strategy::Exponential]
            .into_iter()
            .find(|other| other.values().contains(&name));
        if let Some(owner) = owner {
            let (theirs, ours) = (owner.example(), self.strategy.example());
            return format!("`{name}` belongs to another attribute; write {theirs} or {ours}");
        }
        let options = TABLE.iter().map(|spec| spec.name);
        let known: Vec<&str> = self.strategy.values().iter().copied().chain(options).collect();
        format!("unknown name `{name}`; {}", suggest::advice(name, &known))
    }
}

fn misused(span: Span, usage: &str) -> Error {
    Error::new(span, format!("write this as in `{usage}`"))
}

/// The value in `name = value`.
fn assigned<T>(
    input: ParseStream<'_>,
    name: &Ident,
    usage: &str,
    parse: fn(ParseStream<'_>) -> Result<T>,
) -> Result<T> {
    if input.parse::<Token![=]>().is_err() || input.is_empty() || input.peek(Token![,]) {
        return Err(misused(name.span(), usage));
    }
    parse(input)
}

fn expression(input: ParseStream<'_>) -> Result<Expr> {
    // Most values are a lone literal, and syn would try every operator after it.
    if input.cursor().literal().is_some_and(|(_, rest)| rest.eof() || input.peek2(Token![,])) {
        return input.parse().map(|lit| Expr::Lit(ExprLit { attrs: Vec::new(), lit }));
    }
    input.parse().map(ungrouped)
}

fn context_name(input: ParseStream<'_>) -> Result<Ident> {
    input.parse().map_err(|error| misused(error.span(), "context = ctx"))
}

pub(crate) fn crate_path(input: ParseStream<'_>) -> Result<Path> {
    let advice = "write the path without quotes, as in `crate = retry_runtime`";
    input.call(Path::parse_mod_style).map_err(|error| Error::new(error.span(), advice))
}

fn listed(input: ParseStream<'_>, option: &Ident) -> Result<Vec<Ident>> {
    let names;
    parenthesized!(names in input);
    let names = Punctuated::<Ident, Token![,]>::parse_terminated_with(&names, Ident::parse_any);
    let names =
        names.map_err(|error| misused(error.span(), &format!("{option}(first, second)")))?;
    Ok(names.into_iter().collect())
}
