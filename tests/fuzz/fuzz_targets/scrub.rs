//! Scrubbed text is one line, and a named secret is gone whatever stands around it.

#![no_main]

use retry_runtime::__private::scrubbed;

const SECRET: &str = "Zq7Xw9Kj";

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(!scrubbed(text).contains(char::is_control));
    if text.contains(SECRET) {
        return;
    }
    let (before, after) = text.split_once('|').unwrap_or((text, ""));
    for named in [
        format!("password={SECRET}"),
        format!("/x?api_key={SECRET}&a=b"),
        format!("Server=db;Pwd={SECRET};"),
        format!("postgres://app:{SECRET}@db/shop"),
        format!("Authorization: Bearer {SECRET}"),
        format!("Authorization: Token {SECRET}"),
        format!("x-api-key:{SECRET}"),
        format!("user[password]={SECRET}"),
        format!("root:{SECRET}@tcp(db)/shop"),
        format!(r#"{{"token":"{SECRET}"}}"#),
    ] {
        let safe = scrubbed(&format!("{before} {named} {after}"));
        assert!(!safe.contains(SECRET), "{named}: {safe}");
    }
});
