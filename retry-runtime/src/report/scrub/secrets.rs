//! Cuts out the value of each name that stands for a secret: in a query, a connection string, a
//! header, JSON or `Debug`.

use super::CUT;
use super::names::{is_in_name, is_in_query, is_secret};
use super::values::{Extent, bare, credentials, opens_connection_string, quoted, unwrapped};
use std::ops::Range;

/// A value's end is a guess, and the cut may take in the next secret's name. So this many bytes at
/// its end are read again. All of it would make the time quadratic.
const TAIL: usize = 256;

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

/// The part of `after` that is the secret value of `name`.
fn secret(before: &str, name: &str, after: &str) -> Option<Range<usize>> {
    let (value, length) = if name.eq_ignore_ascii_case("bearer") && after.starts_with(' ') {
        let value = &after[1..];
        let is_challenge = value.starts_with("error=") || value.starts_with("realm=");
        (value, (!is_prose(value) && !is_challenge).then(|| bare(value, Extent::Word))?)
    } else {
        assigned(before, name, after).or_else(|| adjoining(before, name, after))?
    };
    let start = after.len() - value.len();
    (length > 0).then_some(start..start + length)
}

/// The text from the value on, and the value's length, where no `=` or `:` stands between it and its name.
fn adjoining<'a>(before: &str, name: &str, after: &'a str) -> Option<(&'a str, usize)> {
    // As in `Token("..")`, `("x-api-key", "..")` and `"--token" ".."`.
    let mut gaps = ["(", r#"", value: "#, r#"", "#, r#"" "#].iter();
    let in_quotes = gaps.find_map(|gap| after.strip_prefix(gap).filter(|it| it.starts_with('"')));
    let in_element = after.strip_prefix('>').filter(|_| before.ends_with('<'));
    let is_flag = name.starts_with("--");
    let word = after.strip_prefix(" provided: ").or(after.strip_prefix(' ').filter(|_| is_flag));
    if in_quotes.or(in_element).or(word).is_none() || name != "Bearer" && !is_secret(before, name) {
        return None;
    }
    let word = word.filter(|word| !is_prose(word) && !word.starts_with(['-', '<']));
    (in_quotes.and_then(quoted))
        .or_else(|| {
            in_element
                .zip(in_element?.find('<'))
                .filter(|(text, end)| text[*end..].starts_with("</"))
        })
        .or_else(|| Some((word?, bare(word?, Extent::Word))))
}

/// The text from the value on, and the value's length, in `name=value` or `name: value`.
fn assigned<'a>(before: &str, name: &str, after: &'a str) -> Option<(&'a str, usize)> {
    // The name may stand in quotes, or in brackets as in `user[password]`.
    let closed = after.trim_start_matches('\\').strip_prefix(['"', '\'']).unwrap_or(after);
    let closed =
        ["]", "%5D", "%5d"].iter().find_map(|end| closed.strip_prefix(end)).unwrap_or(closed);
    let sign = closed.trim_start_matches(' ');
    let rest = sign.strip_prefix(['=', ':'])?;
    if sign.starts_with("== ") || !is_secret(before, name) {
        return None;
    }
    let written = rest.trim_start_matches(' ');
    // After the last word of a sentence, a struct is its cause.
    let is_in_sentence =
        before.strip_suffix(' ').is_some_and(|it| it.ends_with(char::is_alphabetic));
    let value = Some(unwrapped(written))
        .filter(|it| !(is_in_sentence && it.starts_with("{ ")))
        .unwrap_or(written);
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
    let is_in_quotes = closed.len() < after.len();
    if sign.starts_with(':')
        && value.len() == written.len()
        && !is_value_after_colon(name, rest, is_in_quotes)
    {
        return None;
    }
    let lower_case = name.to_ascii_lowercase();
    if lower_case.ends_with("authorization") && !is_in_query(before) {
        return Some((value, credentials(value)));
    }
    let extent = if lower_case.ends_with("cookie") {
        Extent::Line
    } else if before.trim_end_matches(' ').ends_with(';') || opens_connection_string(value) {
        Extent::Field
    } else {
        Extent::Word
    };
    Some((value, bare(value, extent)))
}

/// A colon also stands in a path, before a port, and between an error and its cause. `rest` follows it.
fn is_value_after_colon(name: &str, rest: &str, is_in_quotes: bool) -> bool {
    let Some(value) = rest.strip_prefix(' ') else {
        let word = rest.split(|it: char| !it.is_ascii_alphanumeric()).next().unwrap_or_default();
        let is_port = !is_in_quotes && word.parse::<u16>().is_ok();
        let is_path = [":", "//", r"\/"].iter().any(|start| rest.starts_with(start));
        return !is_port && !is_path && !is_absent(rest);
    };
    let value = value.trim_start_matches(' ');
    if name.ends_with("Authorization") {
        return true;
    }
    // These are names of code and not words, so it takes more to believe that a cause follows.
    if name.contains(['_', '-']) || name == "authorization" {
        return !is_sentence(value) && !is_absent(value);
    }
    !is_prose(value)
}

fn is_absent(value: &str) -> bool {
    matches!(value.split(|it: char| !is_in_name(it)).next(), Some("None" | "null"))
}

/// Whether `text` begins with two plain words. GitHub's scheme `token` does not count as one.
fn is_sentence(text: &str) -> bool {
    let rest = text.trim_start_matches(char::is_alphabetic);
    let second = rest.strip_prefix(' ').filter(|it| it.starts_with(char::is_alphanumeric));
    is_prose(text) && second.is_some_and(is_prose) && !text.starts_with("token ")
}

/// Whether `text` begins with a word of a sentence, or one too short for a secret.
fn is_prose(text: &str) -> bool {
    const LONGEST_WORD: usize = 32;
    let letters = text.chars().take_while(|character| !character.is_whitespace());
    let whole: String = letters.take(LONGEST_WORD).collect();
    let word = whole.trim_end_matches([')', ',', '.', ':', ';']);
    let is_short = word.len() < 6 && !word.contains('=');
    is_short
        || whole.len() < LONGEST_WORD
            && word.chars().skip(1).all(|it| it.is_lowercase() || it == '\'')
}
