//! What a download has given, and which bytes of an answer come next. It does no I/O.
//!
//! A part is joined to the bytes so far only if it is uncompressed, and of the same version at the same URL.
//! In any doubt the download asks for the whole file, and checks by a hash that it begins with those bytes.

use super::digest::Digest;
use super::fault::Fault;
use super::head::{ContentRange, Head};
use super::version::Version;
use hyper::HeaderMap;
use hyper::body::Bytes;
use hyper::header::{HeaderValue, IF_RANGE, RANGE};
use std::ops::ControlFlow::{self, Break, Continue};

#[derive(Default)]
pub(super) struct Progress {
    /// The URL of the request, less its query.
    requested: String,
    /// The first byte that the caller wants.
    start: u64,
    /// The next byte to give.
    pub offset: u64,
    pub total: Option<u64>,
    pub version: Option<Version>,
    /// Whether the caller named the version, so that only the server can vouch for it.
    is_pinned: bool,
    /// The hash of the bytes from `start` to `offset`.
    given: Digest,
    avoids_ranges: bool,
    /// Where the last body ended without an error.
    ended_at: Option<u64>,
}

/// The body that is being read.
pub(super) struct Part {
    /// The place in the file of its next byte.
    position: u64,
    /// The place that it must not pass.
    end: Option<u64>,
    is_whole: bool,
    has_clear_end: bool,
    /// The hash of the bytes that it repeats, until it has repeated them all.
    repeated: Option<Digest>,
    /// Set if it is not known to be of the version so far.
    other: Option<Other>,
}

/// What an answer has for a version. That replaces ours once the answer has repeated the bytes so far.
struct Other(Option<Version>);

/// What follows when there is nothing more to read in an answer.
#[derive(Clone, Copy)]
pub(super) enum Next {
    /// Send another request at once.
    Ask,
    Done,
}

impl Progress {
    pub(super) fn new(requested: String) -> Self {
        Self { requested, ..Self::default() }
    }

    pub(super) fn starting_at(self, start: u64, version: Option<Version>) -> Self {
        Self {
            start,
            offset: start,
            is_pinned: version.is_some(),
            version,
            ..Self::new(self.requested)
        }
    }

    /// Whether no byte has been given.
    fn is_fresh(&self) -> bool {
        self.offset == self.start
    }

    pub(super) fn asks_for_range(&self) -> bool {
        self.offset > 0 && !self.avoids_ranges && (self.version.is_some() || self.is_fresh())
    }

    /// What to add to the next request.
    pub(super) fn headers(&self) -> HeaderMap {
        let range = self.asks_for_range().then(|| format!("bytes={}-", self.offset));
        let version =
            self.version.as_ref().filter(|_| range.is_some()).map(|it| it.validator.clone());
        let valid =
            |(name, text): (_, Option<String>)| Some((name, HeaderValue::try_from(text?).ok()?));
        [(RANGE, range), (IF_RANGE, version)].into_iter().filter_map(valid).collect()
    }

    /// Gives up on ranges. Returns whether the next request differs from the last for that.
    fn avoid_ranges(&mut self) -> bool {
        let asked = self.asks_for_range();
        self.avoids_ranges = true;
        asked
    }

    /// The body was compressed after all, so its length was not the file's. Returns whether the next
    /// request can do better.
    pub(super) fn distrust(&mut self) -> bool {
        self.total = None;
        self.avoid_ranges()
    }

    fn is_same_version(&self, head: &Head<'_>) -> Option<bool> {
        let Version { validator, .. } =
            self.version.as_ref().filter(|it| !it.is_elsewhere(head))?;
        head.has(validator)
            .or((self.asks_for_range() && head.vouches_for(validator)).then_some(true))
    }

    /// Whether the answer comes from another URL than the bytes so far.
    fn is_elsewhere(&self, head: &Head<'_>) -> bool {
        self.version.as_ref().is_some_and(|version| version.is_elsewhere(head))
    }

    /// The server has answered a range with 416: the file is complete, or else something is wrong.
    pub(super) fn unsatisfiable(&mut self, head: &Head<'_>) -> Next {
        let here = Some(self.offset);
        // A body that broke off may have been decompressed, and then its offset is not the server's.
        let may_be_complete = match self.total {
            Some(total) => total == self.offset,
            None => self.is_fresh() || self.ended_at == here,
        };
        if may_be_complete
            && head.range().is_some_and(|range| range.total == here)
            && self.is_same_version(head) != Some(false)
            && !self.is_elsewhere(head)
        {
            return self.done();
        }
        self.avoid_ranges();
        Next::Ask
    }

    /// Judges the head of an answer that is no error.
    pub(super) fn open(&mut self, head: &Head<'_>) -> Result<ControlFlow<Next, Part>, Fault> {
        if !matches!(head.status.as_u16(), 200 | 203 | 204 | 206) {
            return Err(Fault::NoFile(head.status.as_u16()));
        }
        let takes_any_version = self.is_fresh() && !self.is_pinned;
        let is_same = self.is_same_version(head).filter(|_| !takes_any_version);
        if is_same == Some(false) {
            return Err(Fault::Changed);
        }
        if self.is_pinned && self.is_elsewhere(head) {
            return Err(Fault::Elsewhere);
        }
        let Some((mut part, total)) = self.place(head, is_same.is_some())? else {
            return if self.avoid_ranges() {
                Ok(Break(Next::Ask))
            } else {
                Err(Fault::UnusablePart)
            };
        };
        if self.is_pinned && is_same.is_none() {
            return Err(Fault::NoVersion);
        }
        if self.start > 0 && head.is_compressed() {
            return Err(Fault::Compressed);
        }
        if takes_any_version {
            self.version = Version::of(head, &self.requested);
            self.total = None;
        } else if is_same.is_none() || head.is_compressed() {
            // What it adds may be of another version, which no later range would belong to.
            self.avoid_ranges();
            part.other = is_same.is_none().then(|| Other(Version::of(head, &self.requested)));
        } else if let Some(version) = &mut self.version {
            version.found_at(head);
        }
        match (self.total, total) {
            (Some(known), Some(total)) if known != total => return Err(Fault::Changed),
            (_, Some(length)) if length < self.offset => {
                return Err(Fault::Shorter { length, offset: self.offset });
            }
            _ => self.total = self.total.or(total),
        }
        if self.is_fresh() && self.total == Some(self.offset) {
            return Ok(Break(Next::Done));
        }
        part.end = part.end.or(self.total);
        Ok(Continue(part))
    }

    /// Where the body belongs and how long it says the file is, or `None` if that is in doubt.
    fn place(&self, head: &Head<'_>, is_same: bool) -> Result<Option<(Part, Option<u64>)>, Fault> {
        let (length, asked) = (head.length(), self.asks_for_range());
        let part = |position, end: Option<u64>| Part {
            position,
            end,
            is_whole: end.is_none(),
            has_clear_end: head.has_clear_end(),
            repeated: (position <= self.start && !self.is_fresh()).then(Digest::default),
            other: None,
        };
        match head.range() {
            // Some servers send a part as if it were the file. Only its length tells.
            None if asked && (length.is_none() || length != self.total) => Ok(None),
            None => Ok(Some((part(0, None), length))),
            Some(ContentRange { bytes: None, .. }) => Ok(None),
            Some(ContentRange { bytes: Some(bytes), .. }) if bytes.start > self.offset => {
                Err(Fault::Gap { first: bytes.start, offset: self.offset })
            }
            Some(ContentRange { bytes: Some(bytes), total }) => {
                let is_sure = head.is_plain()
                    && length.is_none_or(|length| length <= bytes.end - bytes.start)
                    && (is_same || !self.is_pinned && bytes.start <= self.start);
                Ok(is_sure.then(|| (part(bytes.start, Some(bytes.end)), total)))
            }
        }
    }

    /// The bytes of `chunk` that have not been given yet.
    pub(super) fn take(&mut self, part: &mut Part, chunk: &Bytes) -> Result<Bytes, Fault> {
        let from = part.position;
        part.position = from.saturating_add(chunk.len() as u64);
        if let Some(end) = part.end.filter(|end| part.position > *end) {
            self.avoid_ranges();
            return Err(Fault::Overrun { end });
        }
        let index = |place: u64| {
            usize::try_from(place.saturating_sub(from)).unwrap_or(usize::MAX).min(chunk.len())
        };
        let (start, offset) = (index(self.start), index(self.offset));
        if let Some(repeated) = &mut part.repeated {
            repeated.write(&chunk[start..offset]);
        }
        if let Some(repeated) = part.repeated.take_if(|_| part.position >= self.offset) {
            if repeated.finish() != self.given.finish() {
                return Err(Fault::Changed);
            }
            if let Some(Other(version)) = part.other.take() {
                (self.avoids_ranges, self.version) = (version.is_none(), version);
            }
        }
        let new = chunk.slice(offset..);
        self.given.write(&new);
        self.offset = self.offset.max(part.position);
        Ok(new)
    }

    /// The body has ended without an error.
    pub(super) fn close(&mut self, part: &Part) -> Result<Next, Fault> {
        let (length, offset) = (part.position, self.offset);
        let tells_length = part.is_whole && self.total.is_none();
        if length < offset && tells_length && part.has_clear_end {
            return Err(Fault::Shorter { length, offset });
        }
        if length < offset {
            return Err(Fault::EndedEarly { offset });
        }
        // An end that may be a broken connection is believed when it comes at one place twice.
        let is_again = self.ended_at.replace(offset) == Some(offset);
        if self.total == Some(offset) || tells_length && (part.has_clear_end || is_again) {
            Ok(self.done())
        } else if is_again {
            Err(Fault::EndedEarly { offset })
        } else {
            Ok(Next::Ask)
        }
    }

    fn done(&mut self) -> Next {
        self.total = Some(self.offset);
        Next::Done
    }
}
