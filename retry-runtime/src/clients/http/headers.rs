//! A response's headers, from any client.

/// The headers whose values are text.
pub(crate) struct Headers<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Headers<'a> {
    pub(crate) fn new(pairs: &'a [(impl AsRef<str>, impl AsRef<[u8]>)]) -> Self {
        let text = pairs.iter().filter_map(|(name, value)| {
            Some((name.as_ref(), str::from_utf8(value.as_ref()).ok()?.trim()))
        });
        Self(text.collect())
    }

    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &'a str> {
        let named = self.0.iter().filter(move |(found, _)| found.eq_ignore_ascii_case(name));
        named.map(|(_, value)| *value)
    }
}
