//! Where a secret's value begins and ends.

use super::CUT;
use super::names::is_in_name;

/// Where a value without quotes ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    /// At white space or the next pair.
    Word,
    /// At the next pair. A connection string allows spaces.
    Field,
    /// At the end of the line.
    Line,
}

pub(super) fn opens_connection_string(value: &str) -> bool {
    let mut near = value.char_indices().take(128).take_while(|(_, character)| *character != '=');
    near.any(|(index, character)| character == ';' && is_pair(&value[index + 1..]))
}

fn is_pair(text: &str) -> bool {
    text.trim_start_matches(|character| is_in_name(character) || character == ' ').starts_with('=')
}

/// What `Debug` shows inside `Some(..)` and the like, or the fields of a struct. With `{:#?}` each
/// begins on a new line, which may have been escaped.
pub(super) fn unwrapped(value: &str) -> &str {
    // A password may begin like a wrapper by chance, so only a quote, a bracket or a new line proves one.
    let (mut proven, mut rest) = (value, value);
    while rest.starts_with(char::is_uppercase) {
        rest = rest.trim_start_matches(char::is_alphabetic);
        if rest.strip_prefix(" {").is_some_and(|it| it.starts_with([' ', '\n', '\\', '*'])) {
            return &rest[1..];
        }
        let Some(inner) = rest.strip_prefix('(') else { break };
        rest = inner.strip_prefix(r"\n").unwrap_or(inner).trim_start();
        if inner.starts_with(['\n', '\\', '"', '\'', '[', '{']) {
            proven = rest;
        }
    }
    proven
}

/// The text inside the quotes or brackets that `value` opens, and its length.
pub(super) fn quoted(value: &str) -> Option<(&str, usize)> {
    // JSON inside a string writes each quote as `\"`, and an escaped one as `\\\"`.
    let opened = value.trim_start_matches('\\');
    let escapes = value.len() - opened.len();
    let close = match opened.bytes().next()? {
        quote @ (b'"' | b'\'') => quote,
        b'{' => b'}',
        b'[' => b']',
        _ => return None,
    };
    let inside = &opened[1..];
    let (mut bytes, mut backslashes) = (inside.bytes().enumerate().peekable(), 0);
    while let Some((index, byte)) = bytes.next() {
        // SQL and ODBC escape it by writing it twice.
        if byte == close
            && backslashes % (2 * escapes + 2) == escapes
            && bytes.next_if(|(_, next)| *next == close).is_none()
        {
            return Some((inside, index - escapes));
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
    }
    Some((inside, inside.len()))
}

/// The length of a value without quotes.
pub(super) fn bare(value: &str, extent: Extent) -> usize {
    // Text may be scrubbed twice, and by then a line break no longer ends the value.
    if value.starts_with(CUT) {
        return 0;
    }
    let end = value.char_indices().find(|&(index, character)| {
        let after = &value[index + character.len_utf8()..];
        match character {
            '\n' | '\r' => true,
            '"' => !after.starts_with(char::is_alphanumeric),
            '&' | ';' => extent != Extent::Line && is_pair(after),
            ':' => after.starts_with(' '),
            _ => extent == Extent::Word && character.is_whitespace(),
        }
    });
    let value = end.map_or(value, |(index, _)| &value[..index]);
    value.trim_end_matches([')', '}', '\'', '`', ',', '.', ';', '\\', ' ']).len()
}

/// The length of an `Authorization` header's value, whose scheme may take several words or quoted parts.
pub(super) fn credentials(value: &str) -> usize {
    if value.starts_with(CUT) {
        return 0;
    }
    let mut is_quoted = false;
    let end = value.char_indices().find(|&(index, character)| {
        is_quoted ^= character == '"';
        matches!(character, '\n' | '\r') || !is_quoted && value[index..].starts_with(": ")
    });
    end.map_or(value.len(), |(index, _)| index)
}
