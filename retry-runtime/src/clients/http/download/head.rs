//! What a response's headers say about its body.

use hyper::header::{
    CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, DATE, ETAG, HeaderName, LAST_MODIFIED,
    TRANSFER_ENCODING,
};
use hyper::{HeaderMap, StatusCode};
use std::ops::Range;

/// The value of a `Content-Range` header.
#[derive(Debug, Default, PartialEq)]
pub struct ContentRange {
    /// `None` in the answer to a range that the file does not have.
    pub bytes: Option<Range<u64>>,
    /// The length of the whole file.
    pub total: Option<u64>,
}

impl ContentRange {
    /// Reads `bytes 5-9/10`, `bytes 5-9/*` or `bytes */10`.
    #[must_use]
    pub fn parse(value: &str) -> Option<Self> {
        let (unit, value) = value.split_once(' ')?;
        let (bytes, total) =
            value.split_once('/').filter(|_| unit.eq_ignore_ascii_case("bytes"))?;
        if bytes == "*" {
            return Some(Self { bytes: None, total: Some(number(total)?) });
        }
        let total = if total == "*" { None } else { Some(number(total)?) };
        let (first, last) = bytes.split_once('-')?;
        let bytes = number(first)?..number(last)?.checked_add(1)?;
        let is_valid = !bytes.is_empty() && total.is_none_or(|total| bytes.end <= total);
        is_valid.then_some(Self { bytes: Some(bytes), total })
    }
}

fn number(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

/// Whether `text` can stand in `If-Range`: it is a strong entity tag or a date.
pub(super) fn is_validator(text: &str) -> bool {
    let tag = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    tag.is_some_and(|tag| tag.bytes().all(|byte| matches!(byte, b' '..=b'~')))
        || httpdate::parse_http_date(text).is_ok()
}

pub(super) struct Head<'a> {
    /// Where it has come from, less the query.
    pub url: &'a str,
    pub status: StatusCode,
    pub headers: &'a HeaderMap,
    /// From HTTP/2 on, every body has an end that a broken connection cannot fake.
    pub is_http_1: bool,
}

impl Head<'_> {
    fn text(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// `None` for a whole file. A part whose header cannot be read has no `bytes`.
    pub(super) fn range(&self) -> Option<ContentRange> {
        let is_part =
            self.status == StatusCode::PARTIAL_CONTENT || self.headers.contains_key(CONTENT_RANGE);
        is_part.then(|| self.text(CONTENT_RANGE).and_then(ContentRange::parse).unwrap_or_default())
    }

    pub(super) fn length(&self) -> Option<u64> {
        if self.status == StatusCode::NO_CONTENT {
            return Some(0);
        }
        number(self.text(CONTENT_LENGTH).filter(|_| !self.is_chunked())?)
    }

    fn is_chunked(&self) -> bool {
        self.headers.contains_key(TRANSFER_ENCODING)
    }

    /// Whether the body's end can be told from a broken connection.
    pub(super) fn has_clear_end(&self) -> bool {
        !self.is_http_1 || self.is_chunked() || self.length().is_some()
    }

    pub(super) fn is_compressed(&self) -> bool {
        self.headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity")
    }

    /// Whether the body is the very bytes that a range counts. When reqwest decompresses a body it
    /// removes `Content-Encoding` and `Content-Length`, so the missing length is the only trace.
    pub(super) fn is_plain(&self) -> bool {
        !self.is_compressed() && (self.is_chunked() || self.length().is_some())
    }

    /// A value that changes whenever the bytes do. A weak tag is none, and nor is a date in the
    /// second of the response, in which the file may change again.
    pub(super) fn validator(&self) -> Option<&str> {
        if self.headers.contains_key(ETAG) {
            return self.text(ETAG).filter(|tag| tag.starts_with('"') && is_validator(tag));
        }
        let date = |name| httpdate::parse_http_date(self.text(name)?).ok();
        self.text(LAST_MODIFIED)
            .filter(|_| date(LAST_MODIFIED).is_some_and(|at| Some(at) < date(DATE)))
    }

    /// Whether the body has this validator, if the headers say.
    pub(super) fn has(&self, validator: &str) -> Option<bool> {
        let found = self.text(if validator.starts_with('"') { ETAG } else { LAST_MODIFIED })?;
        (found.strip_prefix("W/") != Some(validator)).then_some(found == validator)
    }

    /// Whether this answer to `If-Range` says that the condition has held, without repeating it. RFC 9110
    /// has a 206 repeat the `ETag`, but advises it to leave out `Last-Modified`.
    pub(super) fn vouches_for(&self, validator: &str) -> bool {
        self.status == StatusCode::PARTIAL_CONTENT
            && !validator.starts_with('"')
            && !self.headers.contains_key(ETAG)
    }
}
