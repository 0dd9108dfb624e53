//! Which code retries, as events and metrics name it.

#![cfg_attr(not(any(feature = "tracing", feature = "metrics")), allow(dead_code))]

use super::level::LogLevel;

/// A place in the user's code that retries.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub module: &'static str,
    /// Empty for an expression, whose macro cannot see the function around it.
    pub function: &'static str,
    pub place: Place,
    pub level: LogLevel,
}

/// How to find, at run time, the type that a function belongs to. A macro cannot see that type.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Unknown,
    /// The `type_name` of `Self`.
    Method(fn() -> &'static str),
    /// The `type_name` of an item that is declared inside the function.
    Item(fn() -> &'static str),
}

impl Site {
    pub(crate) fn function(&self) -> &'static str {
        match self.place {
            Place::Item(path) if self.function.is_empty() => enclosing(path()).0,
            _ => self.function,
        }
    }

    /// The value of the field and the label `type`.
    #[cfg(any(feature = "tracing", feature = "metrics", feature = "test-util"))]
    pub(crate) fn owner(&self) -> Option<String> {
        let path = match self.place {
            Place::Unknown => return None,
            Place::Method(path) => path(),
            Place::Item(path) => {
                let outer = Some(enclosing(path()).1).filter(|outer| *outer != self.module)?;
                implementer(last_segment(outer).0)?
            }
        };
        Some(without_modules(path))
    }
}

/// The type in `Users`, `<app::Users as app::Store>` or `<impl app::Store for app::Users>`. A
/// segment in lower case is a module or a function.
#[cfg(any(feature = "tracing", feature = "metrics", feature = "test-util"))]
fn implementer(segment: &str) -> Option<&str> {
    let Some(inner) = segment.strip_prefix('<').and_then(|inner| inner.strip_suffix('>')) else {
        return segment.starts_with(char::is_uppercase).then_some(segment);
    };
    match inner.strip_prefix("impl ") {
        Some(block) => block.rsplit(" for ").next(),
        None => inner.split(" as ").next(),
    }
}

/// `Client<S3>` for `app::Client<aws::S3>`.
#[cfg(any(feature = "tracing", feature = "metrics", feature = "test-util"))]
fn without_modules(path: &str) -> String {
    let is_in_name = |character: char| character.is_alphanumeric() || "_{}#".contains(character);
    let (outer, last) = path.rsplit_once("::").unwrap_or(("", path));
    outer.split("::").map(|part| part.trim_end_matches(is_in_name)).chain([last]).collect()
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
