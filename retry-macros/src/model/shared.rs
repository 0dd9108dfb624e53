//! The options whose value must be one that many calls share.

use crate::model::options::{Key, Options, Written};
use syn::{Error, Expr, ExprGroup, ExprParen, ExprReference, Result};

/// Each such option, and the runtime's type that it takes.
const SHARED: [(Key, &str); 4] = [
    (Key::Profile, "RetryProfile"),
    (Key::Limiter, "Limiter"),
    (Key::Budget, "RetryBudget"),
    (Key::Breaker, "CircuitBreaker"),
];

pub(crate) fn written(options: &Options) -> impl Iterator<Item = &Written> {
    SHARED.into_iter().filter_map(|(key, _)| options.get(key))
}

/// The runtime's type that one of these options takes.
pub(crate) fn kind(option: &Written) -> &'static str {
    SHARED.into_iter().find(|(key, _)| *key == option.spec.key).map_or("", |(_, kind)| kind)
}

/// Refuses a value that is plainly made in the option. rustc finds the others.
pub(crate) fn check(options: &Options) -> Result<()> {
    let made = written(options).find(|option| is_made(&option.value, kind(option)));
    made.map_or(Ok(()), |option @ Written { spec, value, .. }| {
        let kind = kind(option);
        let message = format!(
            "this makes a new `{kind}` at each use, so calls would share nothing; keep it in a `static` and write `{}`",
            spec.usage()
        );
        Err(Error::new_spanned(value, message))
    })
}

/// `value` without `&` and parentheses.
pub(crate) fn referent(value: &Expr) -> &Expr {
    match value {
        Expr::Reference(ExprReference { expr, .. })
        | Expr::Paren(ExprParen { expr, .. })
        | Expr::Group(ExprGroup { expr, .. }) => referent(expr),
        other => other,
    }
}

/// Whether `value` is `Kind::new(..)`, also in a new `Arc` or with methods called on it.
fn is_made(value: &Expr, kind: &str) -> bool {
    match referent(value) {
        Expr::MethodCall(call) => is_made(&call.receiver, kind),
        Expr::Call(call) => {
            let Expr::Path(function) = &*call.func else { return false };
            function.path.segments.iter().nth_back(1).is_some_and(|owner| {
                let is_pointer = ["Arc", "Box", "Rc"].iter().any(|pointer| owner.ident == pointer);
                owner.ident == kind || is_pointer && call.args.iter().any(|it| is_made(it, kind))
            })
        }
        _ => false,
    }
}
