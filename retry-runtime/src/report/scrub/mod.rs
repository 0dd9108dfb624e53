//! Makes text from outside safe to log.

mod names;
mod secrets;
mod values;

const CUT: &str = "***";

/// The [`redacted`] text, with control characters escaped.
#[must_use]
pub fn scrubbed(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    push_escaped(&mut safe, &redacted(text));
    safe
}

/// `text` without the values of passwords, keys and tokens, and with each URL cut to its scheme,
/// host and port. The URL of a local file keeps its path.
#[must_use]
pub fn redacted(text: &str) -> String {
    // First, because a quoted value in a URL may go on past the space that ends the URL.
    let text = &*secrets::without_secrets(text);
    let mut safe = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = split_after_scheme(rest) {
        // Brackets and apostrophes may be part of a secret, so only these end a URL.
        let ends_url = |character: char| character.is_whitespace() || "\"<>".contains(character);
        let url = after.split(ends_url).next().unwrap_or_default();
        let url = url.trim_end_matches([')', '}', '\'', '`', ',', '.', ':', ';']);
        push_without_logins(&mut safe, before);
        safe.push_str(local_path(before, url).unwrap_or_else(|| host_and_port(url)));
        rest = &after[url.len()..];
    }
    push_without_logins(&mut safe, rest);
    safe
}

/// Cuts the password out of an address without a scheme, such as `root:secret@tcp(db)/shop`.
fn push_without_logins(safe: &mut String, text: &str) {
    let password = |word: &str| {
        // Docker writes `image:tag@sha256:..`.
        let end = word.rfind('@').filter(|end| !word[*end..].starts_with("@sha256:"))?;
        let mut colons = word[..end].match_indices(':').map(|(colon, _)| colon);
        let colon = colons.find(|colon| word[..*colon].ends_with(char::is_alphanumeric))?;
        Some(colon + 1..end).filter(|range| !range.is_empty())
    };
    for word in
        text.split_inclusive(|character: char| character.is_whitespace() || character == '"')
    {
        match password(word) {
            Some(range) => safe.extend([&word[..range.start], CUT, &word[range.end..]]),
            None => safe.push_str(word),
        }
    }
}

/// `url` less its query, if it names a file of this machine. `before` ends in its scheme and `://`.
fn local_path<'a>(before: &str, url: &'a str) -> Option<&'a str> {
    let scheme =
        before.rsplit_once(':')?.0.rsplit(|it: char| !it.is_ascii_alphanumeric()).next()?;
    let is_local = ["file", "sqlite", "unix"].iter().any(|it| scheme.eq_ignore_ascii_case(it));
    url.split(['?', '#']).next().filter(|_| is_local && !url.contains('@'))
}

/// Splits after the first `://`. JSON may write each slash as `\/`, and `Debug` doubles that backslash.
fn split_after_scheme(text: &str) -> Option<(&str, &str)> {
    fn after_slash(text: &str) -> Option<&str> {
        text.trim_start_matches('\\').strip_prefix('/')
    }
    let mut colons = text.match_indices(':');
    let after = colons.find_map(|(colon, _)| after_slash(after_slash(&text[colon + 1..])?))?;
    Some(text.split_at(text.len() - after.len()))
}

/// `url` is what follows `://`.
fn host_and_port(url: &str) -> &str {
    fn after_user(text: &str) -> &str {
        let text = text.rsplit('@').next().unwrap_or_default();
        let is_part = |character: char| character.is_alphanumeric() || "-._:[]".contains(character);
        text.split(|character| !is_part(character)).next().unwrap_or_default()
    }
    let authority = url.split(['/', '?', '#']).next().unwrap_or_default();
    let found = after_user(authority);
    let port = found.rsplit(']').next().and_then(|end| end.split_once(':'));
    // A password may hold a `/`, `?` or `#`, and then the real host follows a later `@`.
    let has_later_at = url[authority.len()..].contains('@');
    if has_later_at && authority.contains('@') {
        return "";
    }
    match port.map(|(_, port)| (&found[..found.len() - port.len() - 1], port.parse::<u16>())) {
        Some((_, Err(_))) if has_later_at => after_user(url),
        // What looks like a port may be the start of a password.
        Some((host, port)) if has_later_at || port.is_err() => host,
        _ => found,
    }
}

fn push_escaped(safe: &mut String, text: &str) {
    for character in text.chars() {
        // Unicode's own line breaks, and the marks that reverse the direction of what follows.
        let is_layout = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || is_layout {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
}
