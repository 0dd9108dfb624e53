//! Prepares text for a terminal: escapes harmful characters, shortens, and writes counts and times.

use jiff::{SignedDuration, Timestamp};
use std::fmt::Write;
use std::time::{Duration, SystemTime};

/// Control characters, and those that reorder or break a line.
fn is_harmful(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line, with escapes as in Rust.
pub fn harmless(text: &str) -> String {
    replace_harmful(text, |line, character| line.extend(character.escape_default()))
}

/// The same JSON on one line. In JSON, line breaks and tabs stand only between values, so they
/// become spaces. Any other harmful character is inside a string, so it becomes an escape.
pub fn harmless_json(json: &str) -> String {
    replace_harmful(json, |line, character| match character {
        '\n' | '\r' | '\t' => line.push(' '),
        _ => _ = write!(line, "\\u{:04x}", u32::from(character)),
    })
}

fn replace_harmful(text: &str, replace: impl Fn(&mut String, char)) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if is_harmful(character) {
            replace(&mut line, character);
        } else {
            line.push(character);
        }
    }
    line
}

pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// As in "1 event" and "2 events".
pub fn counted(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// In UTC, to the second.
pub fn time(time: SystemTime) -> String {
    format!("{:.0}", Timestamp::try_from(time).unwrap_or_default())
}

/// In UTC, to the millisecond.
pub fn precise_time(time: SystemTime) -> String {
    format!("{:.3}", Timestamp::try_from(time).unwrap_or_default())
}

/// As in "1m 30s".
pub fn interval(length: Duration) -> String {
    format!("{:#}", SignedDuration::try_from(length).unwrap_or(SignedDuration::MAX))
}
