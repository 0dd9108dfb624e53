//! Makes text from outside safe to log.

mod secrets;

/// The [`redacted`] text, with control characters escaped.
#[must_use]
pub fn scrubbed(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    push_escaped(&mut safe, &redacted(text));
    safe
}

/// `text` without the values of passwords, keys and tokens, and with each URL cut to its scheme,
/// host and port.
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
        safe.extend([before, host_and_port(url)]);
        rest = &after[url.len()..];
    }
    safe + rest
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
