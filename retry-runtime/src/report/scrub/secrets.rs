//! Cuts out the value of each name that stands for a secret: in a query, a connection string, a
//! header, JSON or `Debug`.

use std::ops::Range;

const CUT: &str = "***";

/// A value's end is a guess, and the cut may take in the next secret's name. So this many bytes at
/// its end are read again. All of it would make the time quadratic.
const TAIL: usize = 256;

/// How a secret's name ends, in lower case and without punctuation.
const ENDINGS: &str = "password passwd pwd passphrase secret token signature credential \
    credentials authorization cookie sessionid apikey accesskey accountkey secretkey privatekey \
    subscriptionkey functionskey signingkey masterkey sharedkey authkey appkey clientkey \
    licensekey encryptionkey";

/// Too short to be endings: `bypass` is no secret, but `DB_PASS` is.
const LAST_WORDS: [&str; 5] = ["pass", "pw", "auth", "jwt", "sig"];

/// Endings that mean a secret in a query, and something harmless elsewhere.
const IN_QUERIES: [&str; 5] = ["key", "code", "session", "ticket", "assertion"];

/// Where a value without quotes ends.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    /// At white space or the next pair.
    Word,
    /// At the next pair. A connection string allows spaces.
    Field,
    /// At the end of the line.
    Line,
}

pub(super) fn without_secrets(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    let (mut copied, mut read) = (0, 0);
    while let Some(gap) = text[read..].find(is_in_name) {
        let (before, rest) = text.split_at(read + gap);
        let after = rest.trim_start_matches(is_in_name);
        read = text.len() - after.len();
        if let Some(value) = secret(before, &text[before.len()..read], after) {
            if read + value.start > copied {
                safe.extend([&text[copied..read + value.start], CUT]);
            }
            copied = copied.max(read + value.end);
            let mut tail = read.max(copied.saturating_sub(TAIL))..copied;
            read = tail.find(|index| text.is_char_boundary(*index)).unwrap_or(copied);
        }
    }
    safe + &text[copied..]
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.".contains(character)
}

fn is_secret(name: &str, is_in_query: bool) -> bool {
    let letters = name.to_ascii_lowercase().replace(['_', '-', '.'], "");
    let last_word = name.rsplit(['_', '-', '.']).next().unwrap_or_default();
    ENDINGS.split(' ').any(|ending| letters.ends_with(ending))
        || LAST_WORDS.iter().any(|word| last_word.eq_ignore_ascii_case(word))
        || is_in_query && IN_QUERIES.iter().any(|ending| letters.ends_with(ending))
}

/// The part of `after` that is the secret value of `name`.
fn secret(before: &str, name: &str, after: &str) -> Option<Range<usize>> {
    let (value, length) = if name.eq_ignore_ascii_case("bearer") && after.starts_with(' ') {
        let value = &after[1..];
        (value, (!is_prose(value)).then(|| bare(value, Extent::Word))?)
    } else {
        assigned(before, name, after)?
    };
    let start = after.len() - value.len();
    (length > 0).then_some(start..start + length)
}

/// The text from the value on, and the value's length, in `name=value` or `name: value`.
fn assigned<'a>(before: &str, name: &str, after: &'a str) -> Option<(&'a str, usize)> {
    let unquoted = after.trim_start_matches('\\').strip_prefix(['"', '\'']);
    let sign = unquoted.unwrap_or(after).trim_start_matches(' ');
    let rest = sign.strip_prefix(['=', ':'])?;
    if sign.starts_with("== ") || !is_secret(name, before.ends_with(['?', '&'])) {
        return None;
    }
    let value = rest.trim_start_matches(' ');
    if let Some(found) = quoted(value) {
        return Some(found);
    }
    for scheme in ["bearer ", "basic "] {
        if let Some((start, value)) = value.split_at_checked(scheme.len())
            && start.eq_ignore_ascii_case(scheme)
        {
            return Some((value, bare(value, Extent::Word)));
        }
    }
    // A colon also stands in a path, before a port, and between an error and its cause.
    if sign.starts_with(':')
        && (unquoted.is_none() && !rest.starts_with(' ')
            || !name.contains(['_', '-']) && is_prose(value))
    {
        return None;
    }
    let extent = if name.to_ascii_lowercase().ends_with("cookie") {
        Extent::Line
    } else if before.trim_end_matches(' ').ends_with(';') || opens_connection_string(value) {
        Extent::Field
    } else {
        Extent::Word
    };
    Some((value, bare(value, extent)))
}

/// Whether `text` begins with a word of a sentence, or one too short for a secret.
fn is_prose(text: &str) -> bool {
    const LONGEST_WORD: usize = 32;
    let letters = text.chars().take_while(|character| !character.is_whitespace());
    let whole: String = letters.take(LONGEST_WORD).collect();
    let word = whole.trim_end_matches([')', ',', '.', ':', ';']);
    let is_short = word.len() < 6 && !word.contains('=');
    is_short || whole.len() < LONGEST_WORD && word.chars().skip(1).all(char::is_lowercase)
}

fn opens_connection_string(value: &str) -> bool {
    let mut near = value.char_indices().take(128).take_while(|(_, character)| *character != '=');
    near.any(|(index, character)| character == ';' && is_pair(&value[index + 1..]))
}

fn is_pair(text: &str) -> bool {
    text.trim_start_matches(|character| is_in_name(character) || character == ' ').starts_with('=')
}

/// The text inside the quotes or brackets that `value` opens, also in `Some(..)`, and its length.
fn quoted(value: &str) -> Option<(&str, usize)> {
    let unwrapped = value.trim_start_matches(char::is_alphabetic).strip_prefix('(');
    let value = unwrapped.unwrap_or(value);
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
fn bare(value: &str, extent: Extent) -> usize {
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
