//! Which code retries, as events and metrics name it.

use super::level::LogLevel;

/// A place in the user's code that retries.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct Site<'a> {
    pub module: &'static str,
    /// Empty for an expression, whose macro cannot see the function around it.
    pub function: &'static str,
    /// The `type_name` of an item that is declared at this place.
    pub path: fn() -> &'static str,
    /// The option `name`.
    pub name: Option<&'a str>,
    pub level: LogLevel,
}

impl<'a> Site<'a> {
    #[must_use]
    pub const fn new(module: &'static str, function: &'static str) -> Self {
        Self { module, function, path: || "", name: None, level: LogLevel::Error }
    }

    pub(crate) fn function(&self) -> &'static str {
        if self.function.is_empty() { enclosing((self.path)()).0 } else { self.function }
    }

    /// The value of the field and the label `function`.
    #[cfg(any(feature = "tracing", feature = "metrics"))]
    pub(crate) fn label(&self) -> &'a str {
        self.name.unwrap_or_else(|| self.function())
    }
}

/// Splits `app::Users::get::{{closure}}::Item` into `get` and `app::Users`.
fn enclosing(item: &str) -> (&str, &str) {
    let mut outer = last_segment(item).1;
    loop {
        let (name, rest) = last_segment(outer);
        if !name.starts_with('{') {
            return (name.split('<').next().unwrap_or(name), rest);
        }
        outer = rest;
    }
}

/// The last segment of `path`, and what is before it. A `::` in angle brackets does not count.
fn last_segment(path: &str) -> (&str, &str) {
    let mut depth = 0;
    for (index, character) in path.char_indices().rev() {
        match character {
            '>' if !path[..index].ends_with('-') => depth += 1,
            '<' => depth -= 1,
            ':' if depth == 0 && path[..index].ends_with(':') => {
                return (&path[index + 1..], &path[..index - 1]);
            }
            _ => {}
        }
    }
    (path, "")
}
