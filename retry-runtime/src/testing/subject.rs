//! The retried code, as a test names it.

/// A function, a `retrying!`, a layer or a loop. Each call has its own.
pub(crate) struct Subject {
    pub module: &'static str,
    /// For a layer, its profile's name.
    pub function: String,
    /// The type of a method.
    pub owner: Option<String>,
    /// The option `name`.
    pub name: Option<String>,
    pub profile: Option<String>,
    /// Where to look for it, such as `src/shop.rs:31`.
    pub place: String,
    /// Whether a macro has made it, so that it can have a context.
    pub has_body: bool,
}

impl Subject {
    /// `order` or `Shop::order`.
    pub(crate) fn title(&self) -> String {
        match &self.owner {
            Some(owner) => format!("{owner}::{}", self.function),
            None => self.function.clone(),
        }
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        format!("::{}::{}", self.module, self.title()).ends_with(&format!("::{name}"))
            || [&self.name, &self.profile].iter().any(|own| own.as_deref() == Some(name))
    }

    /// Its whole path, in characters that no shell reads as anything but text.
    pub(super) fn path(&self) -> String {
        format!("{}::{}", self.module, self.title()).replace(|it| !is_in_a_path(it), "_")
    }
}

pub(super) fn is_in_a_path(character: char) -> bool {
    character.is_alphanumeric() || "_:".contains(character)
}
