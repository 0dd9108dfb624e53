//! Which names stand for a secret.

/// How a secret's name ends, in lower case and without punctuation.
const ENDINGS: &str = "password passwd pwd passphrase secret token signature credential \
    credentials authorization cookie sessionid apikey accesskey accountkey secretkey privatekey \
    subscriptionkey functionskey signingkey masterkey sharedkey authkey appkey clientkey \
    licensekey encryptionkey apikeys secretkeybase";

/// Too short to be endings: `bypass` is no secret, but `DB_PASS` is.
const LAST_WORDS: [&str; 5] = ["pass", "pw", "auth", "jwt", "sig"];

/// Endings that mean a secret in a query, and something harmless elsewhere.
const IN_QUERIES: [&str; 5] = ["key", "code", "session", "ticket", "assertion"];

pub(super) fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.".contains(character)
}

/// Whether `name`, which follows the text `before`, stands for a secret.
pub(super) fn is_secret(before: &str, name: &str) -> bool {
    // The name may be two words, as `API key` is.
    let first_word = before
        .strip_suffix(' ')
        .and_then(|it| it.rsplit(|it: char| !it.is_ascii_alphabetic()).next());
    let letters = (first_word.unwrap_or_default().to_owned() + name)
        .to_ascii_lowercase()
        .replace(['_', '-', '.'], "");
    let last_word = name.rsplit(['_', '-', '.']).next().unwrap_or_default();
    ENDINGS.split(' ').any(|ending| letters.ends_with(ending))
        || LAST_WORDS.iter().any(|word| last_word.eq_ignore_ascii_case(word))
        || is_in_query(before) && IN_QUERIES.iter().any(|ending| letters.ends_with(ending))
}

/// The `Debug` of a URL shows its query without the `?`.
pub(super) fn is_in_query(before: &str) -> bool {
    before.ends_with(['?', '&']) || before.ends_with(r#"query: Some(""#)
}
