//! Which version of a file the bytes so far belong to.

use super::head::{Head, is_validator};

/// An `ETag` or a date says nothing of another URL's file, so it is kept with its URL.
pub(super) struct Version {
    /// What `If-Range` is given.
    pub validator: String,
    /// The URL less its query. A caller's version may have none, and gets that of the first answer.
    url: Option<String>,
    /// What the caller keeps for a later run: the validator, and after a redirect a space and the URL.
    pub text: String,
}

impl Version {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let parts = text
            .rsplit_once(' ')
            .filter(|(validator, url)| is_validator(validator) && url.contains("://"));
        let (validator, url) =
            parts.map_or((text, None), |(validator, url)| (validator, Some(url.to_owned())));
        is_validator(validator).then(|| Self {
            validator: validator.to_owned(),
            url,
            text: text.to_owned(),
        })
    }

    /// The version of an answer to a request for the URL `requested`, if ranges of it can be asked for.
    pub(super) fn of(head: &Head<'_>, requested: &str) -> Option<Self> {
        let validator = head.validator().filter(|_| !head.is_compressed())?.to_owned();
        let text = if head.url == requested {
            validator.clone()
        } else {
            format!("{validator} {}", head.url)
        };
        Some(Self { validator, url: Some(head.url.to_owned()), text })
    }

    pub(super) fn is_elsewhere(&self, head: &Head<'_>) -> bool {
        self.url.as_ref().is_some_and(|url| url != head.url)
    }

    /// An answer has turned out to be of this version.
    pub(super) fn found_at(&mut self, head: &Head<'_>) {
        self.url.get_or_insert_with(|| head.url.to_owned());
    }
}

/// A signed URL has a new query each time.
pub(super) fn less_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}
