//! What an attribute says, and the rules that need no look at the function.

use syn::{Error, Expr, Ident, Path, Result};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strategy {
    Fixed,
    Exponential,
    Policy,
}

impl Strategy {
    /// The names of the values, in their positional order.
    pub(crate) fn values(self) -> &'static [&'static str] {
        match self {
            Self::Fixed => &["max_retry_count", "delay_interval"],
            Self::Exponential => &["max_retry_count", "minimum_interval", "maximum_interval"],
            Self::Policy => &["policy"],
        }
    }

    pub(crate) fn example(self) -> &'static str {
        match self {
            Self::Fixed => r#"`#[fixed_delay_retry(4, "00:00:10")]`"#,
            Self::Exponential => r#"`#[exponential_backoff_retry(5, "00:00:04", "00:15:00")]`"#,
            Self::Policy => "`#[retry(policy)]`",
        }
    }
}

pub(crate) struct Attribute {
    pub strategy: Strategy,
    /// One for each of [`Strategy::values`].
    pub values: Vec<Expr>,
    pub options: Options,
}

/// An option written as `name = value`.
pub(crate) struct Written {
    pub name: Ident,
    pub value: Expr,
}

#[derive(Default)]
pub(crate) struct Options {
    pub context: Option<Ident>,
    pub keep: Vec<Ident>,
    pub catch_panics: bool,
    pub krate: Option<Path>,

    // Evaluated once for each call.
    pub timeout: Option<Written>,
    pub max_elapsed: Option<Written>,
    pub max_retry_after: Option<Written>,
    pub multiplier: Option<Written>,
    pub jitter: Option<Written>,

    // Evaluated after an attempt.
    pub retry_if: Option<Written>,
    pub classify: Option<Written>,
    pub until: Option<Written>,
    pub on_timeout: Option<Written>,
    pub cancel: Option<Written>,
    pub budget: Option<Written>,
    pub on_retry: Option<Written>,
    pub fallback: Option<Written>,
}

impl Options {
    /// The options that are evaluated after an attempt.
    pub(crate) fn hooks(&self) -> impl Iterator<Item = &Written> {
        let verdicts = [&self.retry_if, &self.classify, &self.until, &self.on_timeout];
        let effects = [&self.cancel, &self.budget, &self.on_retry, &self.fallback];
        verdicts.into_iter().chain(effects).flatten()
    }
}

impl Attribute {
    pub(crate) fn new(strategy: Strategy, values: Vec<Expr>, options: Options) -> Result<Self> {
        if let Some(multiplier) = &options.multiplier
            && strategy != Strategy::Exponential
        {
            return Err(Error::new(
                multiplier.name.span(),
                "only `#[exponential_backoff_retry]` takes a `multiplier`; use that attribute, or a policy's `with_multiplier`",
            ));
        }
        if let (Some(on_timeout), None) = (&options.on_timeout, &options.timeout) {
            return Err(Error::new(
                on_timeout.name.span(),
                r#"`on_timeout` would never run; add `timeout = "30s"`, or remove it"#,
            ));
        }
        for (hook, parameters) in [
            (&options.retry_if, &["error"][..]),
            (&options.classify, &["error"]),
            (&options.until, &["value"]),
            (&options.on_retry, &["event"]),
            (&options.on_timeout, &[]),
            (&options.fallback, &["error", "reason"]),
        ] {
            hook.as_ref().map_or(Ok(()), |hook| check_callable(hook, parameters))?;
        }
        Ok(Self { strategy, values, options })
    }
}

fn check_callable(Written { name, value }: &Written, parameters: &[&str]) -> Result<()> {
    let is_async = matches!(value, Expr::Closure(closure) if closure.asyncness.is_some());
    let keyword = if is_async && name == "fallback" { "async " } else { "" };
    let usage = format!("`{name} = {keyword}|{}| ..`", parameters.join(", "));
    let message = match value {
        Expr::Lit(_) => format!("`{name}` takes a closure or a function; write {usage}"),
        Expr::Closure(closure) if closure.inputs.len() != parameters.len() => {
            format!("this closure has the wrong parameters; write {usage}")
        }
        Expr::Closure(closure)
            if name != "fallback"
                && (closure.asyncness.is_some() || matches!(*closure.body, Expr::Async(_))) =>
        {
            format!("`{name}` is not awaited; write {usage} without `async`")
        }
        _ => return Ok(()),
    };
    Err(Error::new_spanned(value, message))
}

/// Takes off the invisible group that `macro_rules!` puts around a fragment.
pub(crate) fn ungrouped(expression: Expr) -> Expr {
    match expression {
        Expr::Group(group) => ungrouped(*group.expr),
        other => other,
    }
}
