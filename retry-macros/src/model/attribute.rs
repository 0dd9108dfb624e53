//! What an attribute says, and the rules that need no look at the function.

use crate::model::options::{ASYNC_ONLY, Form, Key, Options, Written};
use crate::model::shared;
use syn::{Error, Expr, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Strategy {
    Fixed,
    Exponential,
    Policy,
    /// `retrying!`, which takes a policy too.
    Expression,
}

impl Strategy {
    /// The names of the values, in their positional order.
    pub(crate) fn values(self) -> &'static [&'static str] {
        match self {
            Self::Fixed => &["max_retry_count", "delay_interval"],
            Self::Exponential => &["max_retry_count", "minimum_interval", "maximum_interval"],
            Self::Policy | Self::Expression => &["policy"],
        }
    }

    pub(crate) fn example(self) -> &'static str {
        match self {
            Self::Fixed => r#"`#[fixed_delay_retry(4, "00:00:10")]`"#,
            Self::Exponential => r#"`#[exponential_backoff_retry(5, "00:00:04", "00:15:00")]`"#,
            Self::Policy => {
                "`#[retry(policy)]`, or name a profile, as in `#[retry(profile = self.profile)]`"
            }
            Self::Expression => "`retrying!(policy, async { .. })`",
        }
    }

    /// Whether the values are checked at compile time.
    pub(crate) fn is_constant(self) -> bool {
        matches!(self, Self::Fixed | Self::Exponential)
    }
}

pub(crate) struct Attribute {
    pub strategy: Strategy,
    /// One for each of [`Strategy::values`], or none if a profile or `backoff` stands for the policy.
    pub values: Vec<Expr>,
    pub options: Options,
}

impl Attribute {
    pub(crate) fn new(strategy: Strategy, values: Vec<Expr>, options: Options) -> Result<Self> {
        if let Some(multiplier) = options.get(Key::Multiplier)
            && strategy != Strategy::Exponential
        {
            return Err(Error::new(
                multiplier.name.span(),
                "only `#[exponential_backoff_retry]` takes a `multiplier`; use that attribute, or a policy's `with_multiplier`",
            ));
        }
        if let Some(on_timeout) = options.get(Key::OnTimeout)
            && !options.has_any(&[Key::Timeout, Key::Deadline, Key::Profile, Key::Until])
        {
            return Err(Error::new(
                on_timeout.name.span(),
                r#"`on_timeout` would never run; add `timeout = "30s"`, or remove it"#,
            ));
        }
        if let Some(on_open) =
            options.get(Key::OnOpen).filter(|_| !options.has_any(&[Key::Breaker, Key::Profile]))
        {
            let message = "`on_open` would never run; add `breaker = &BREAKER`, or remove it";
            return Err(Error::new(on_open.name.span(), message));
        }
        if let Some(kept) = options.keep.first().filter(|_| strategy == Strategy::Expression) {
            let message = "`retrying!` restores nothing, so changes stay without `keep`; remove it";
            return Err(Error::new(kept.span(), message));
        }
        if let Some(Written { value: value @ (Expr::Closure(_) | Expr::Lit(_)), spec, .. }) =
            options.get(Key::Progress)
        {
            let message = format!(
                "`progress` is an expression that is read after each failure; write it as in `{}`",
                spec.usage()
            );
            return Err(Error::new_spanned(value, message));
        }
        check_restore(strategy, &options)?;
        check_hedge(&options)?;
        check_backoff(&values, &options)?;
        shared::check(&options)?;
        options.written.iter().try_for_each(check_callable)?;
        Ok(Self { strategy, values, options })
    }

    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.values.iter().chain(self.options.written.iter().map(|option| &option.value))
    }

    /// Refuses what blocking code cannot do.
    pub(crate) fn check_blocking(&self) -> Result<()> {
        let (needed, fix, subject) = match self.strategy {
            Strategy::Expression => ("an async block", "write `async { .. }`", "a plain block"),
            _ => ("an `async fn`", "make the function async", "a plain `fn`"),
        };
        for option @ Written { spec, name, value } in &self.options.written {
            if ASYNC_ONLY.contains(&spec.key) {
                let instead = match spec.key {
                    Key::Deadline => "use `max_elapsed`, which cuts no attempt short",
                    Key::Profile => {
                        "give it only `#[retry(profile.policy())]`, as nothing can time blocking code out"
                    }
                    _ => "remove the option",
                };
                let message = format!("`{name}` needs {needed}; {fix}, or {instead}");
                return Err(Error::new(name.span(), message));
            }
            if let Form::AsyncCall(parameters) = spec.form
                && option.is_async()
            {
                let message = format!(
                    "{subject} cannot await its {name}; write `{name} = |{}| ..` without `async`",
                    parameters.join(", ")
                );
                return Err(Error::new_spanned(value, message));
            }
        }
        Ok(())
    }
}

fn check_restore(strategy: Strategy, Options { keep, restore, .. }: &Options) -> Result<()> {
    if let Some(name) = restore.first().filter(|_| strategy == Strategy::Expression) {
        let message = format!(
            "`retrying!` restores nothing; remove `restore`, and clone `{name}` inside the block"
        );
        return Err(Error::new(name.span(), message));
    }
    restore.iter().find(|name| Options::lists(keep, name)).map_or(Ok(()), |name| {
        let message = format!("`{name}` cannot be both kept and restored; remove one of the two");
        Err(Error::new(name.span(), message))
    })
}

fn check_backoff(values: &[Expr], options: &Options) -> Result<()> {
    let Some(backoff) = options.get(Key::Backoff) else { return Ok(()) };
    if !values.is_empty() {
        let message = "`backoff` takes the place of a policy; write `#[retry(backoff = delays)]`, or remove it";
        return Err(Error::new(backoff.name.span(), message));
    }
    let other = options.first(&[Key::Jitter, Key::Progress, Key::Hedge]);
    other.map_or(Ok(()), |Written { name, .. }| {
        let message = format!("`{name}` needs a policy, and `backoff` is only a list of delays; use a `RetryPolicy`, or remove `{name}`");
        Err(Error::new(name.span(), message))
    })
}

/// Refuses the options that need one attempt to follow another.
fn check_hedge(options: &Options) -> Result<()> {
    if !options.has(Key::Hedge) {
        return Ok(());
    }
    if let Some(kept) = options.keep.first() {
        let message = format!(
            "`hedge` runs two attempts at once, so they cannot share one `{kept}`; remove `keep` and pass it by reference, or remove `hedge`"
        );
        return Err(Error::new(kept.span(), message));
    }
    options.get(Key::Progress).map_or(Ok(()), |progress| {
        let message = "`hedge` runs two attempts at once, so neither can go on from the other's `progress`; remove one of the two options";
        Err(Error::new(progress.name.span(), message))
    })
}

fn check_callable(option @ Written { spec, name, value }: &Written) -> Result<()> {
    let (parameters, is_awaited) = match spec.form {
        Form::Call(parameters) => (parameters, false),
        Form::AsyncCall(parameters) => (parameters, true),
        _ => return Ok(()),
    };
    let keyword = if is_awaited && option.is_async() { "async " } else { "" };
    let usage = format!("`{name} = {keyword}|{}| ..`", parameters.join(", "));
    let message = match value {
        Expr::Lit(_) => format!("`{name}` takes a closure or a function; write {usage}"),
        Expr::Closure(closure) if closure.inputs.len() != parameters.len() => {
            format!("this closure has the wrong parameters; write {usage}")
        }
        _ if option.is_async() && !is_awaited => {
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
