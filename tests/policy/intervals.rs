use retry_runtime::parse_interval;
use std::time::Duration;
use testkit::table::{rows, unquoted};

#[test]
fn conformance_table() {
    for [input, dotnet, expected] in rows(include_str!("../data/intervals.tsv")) {
        let nanos =
            parse_interval(&unquoted(input)).map(|interval| interval.as_nanos().to_string());
        match expected {
            "refuse" => assert!(nanos.is_err(), "{input} gave {nanos:?}"),
            "either" => assert!(
                dotnet == "error" || nanos.is_err() || nanos.as_deref() == Ok(dotnet),
                "{input}"
            ),
            _ => assert_eq!(nanos.as_deref(), Ok(expected), "{input}"),
        }
    }
}

#[test]
fn units_take_decimals_and_spaces() {
    for (text, nanos) in [
        ("0", 0),
        ("1.5s", 1_500_000_000),
        ("0.25ms", 250_000),
        ("0.000000001s", 1),
        ("1.5d", 129_600_000_000_000),
        (" 1m 30 s ", 90_000_000_000),
        ("1d1h1m1s1ms", 90_061_001_000_000),
    ] {
        assert_eq!(parse_interval(text), Ok(Duration::from_nanos(nanos)), "{text}");
    }
}

#[test]
fn a_refusal_shows_what_to_write() {
    for (text, advice) in [
        ("", "is empty"),
        ("-1s", "cannot be negative"),
        ("10", r#"write "10s""#),
        ("1m30", "needs a unit"),
        ("00:10", r#""00:00:10" for seconds"#),
        ("24:00:00", r#"write "1.00:00:00""#),
        ("00:00:00:50", r#"write "00:00:00.050""#),
        ("00:00:60", "stop at 59"),
        ("00:60:00", "stop at 59"),
        ("30s1m", "largest first"),
        ("1s1s", "each unit once"),
        ("10sec", "with the units"),
        ("1,500ms", "not an interval"),
        ("00:00:01.12345678", "too many decimals"),
        ("1.0000000001s", "too many decimals"),
        ("365d1ms", "at most 365 days"),
        ("365.00:00:00.0000001", "at most 365 days"),
        ("18446744073709551617ms", "at most 365 days"),
        ("99999999999999999999999.00:00:00", "at most 365 days"),
    ] {
        let message = parse_interval(text).unwrap_err().to_string();
        assert!(message.contains(advice), "{text}: {message}");
    }
}

#[test]
fn every_spelling_of_a_clock_time_agrees() {
    for seconds in (0..86_400).step_by(7) {
        let (h, m, s) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
        for text in
            [format!("{h:02}:{m:02}:{s:02}"), format!("{h}:{m}:{s}"), format!("{h}h{m}m{s}s")]
        {
            assert_eq!(parse_interval(&text), Ok(Duration::from_secs(seconds)), "{text}");
        }
    }
}

#[test]
fn no_text_panics_or_exceeds_a_year() {
    let mut rng = fastrand::Rng::with_seed(1);
    let pieces = ["0", "9", "59", "99999999999", ":", ".", ",", "d", "h", "m", "s", " ", "-", "é"];
    for _ in 0..50_000 {
        let text: String = (0..rng.usize(..9)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        assert!(parse_interval(&text).unwrap_or_default() <= crate::random::YEAR, "{text}");
    }
}
