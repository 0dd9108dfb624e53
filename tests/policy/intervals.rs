use proptest::prelude::*;
use retry_runtime::parse_interval;
use std::time::Duration;
use testkit::properties::seeded;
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
fn every_name_of_a_unit_works_in_any_case() {
    for (names, unit) in [
        (
            "ns nsec nsecs nano nanos nanosec nanosecs nanosecond nanoseconds",
            Duration::from_nanos(1),
        ),
        (
            "us µs μs usec usecs µsec μsecs micro micros microsec microsecs microsecond microseconds",
            Duration::from_micros(1),
        ),
        (
            "ms msec msecs milli millis millisec millisecs millisecond milliseconds",
            Duration::from_millis(1),
        ),
        ("s sec secs second seconds", Duration::from_secs(1)),
        ("min mins minute minutes", Duration::from_secs(60)),
        ("h hr hrs hour hours", Duration::from_secs(3600)),
        ("d day days", Duration::from_secs(86_400)),
        ("w wk wks week weeks", Duration::from_secs(604_800)),
    ] {
        for name in names.split(' ') {
            for text in [
                format!("3{name}"),
                format!("3 {name}"),
                format!("3 {}", name.to_ascii_uppercase()),
            ] {
                assert_eq!(parse_interval(&text), Ok(3 * unit), "{text}");
            }
        }
    }
}

#[test]
fn parts_are_joined_as_in_a_sentence() {
    for (text, nanos) in [
        ("1min30sec", 90_000_000_000),
        ("1 hour, 30 minutes", 5_400_000_000_000),
        ("1 Hour And 30 Minutes", 5_400_000_000_000),
        ("1 hour, 1 minute, and 1 second", 3_661_000_000_000),
        ("1s,500ms", 1_500_000_000),
        ("1.5 weeks", 907_200_000_000_000),
        ("0.999999999w", 604_799_999_395_200),
        ("1.5us", 1500),
        ("1.9ns", 1),
        ("1w1d1h1m1s1ms1us1ns", 694_861_001_001_001),
    ] {
        assert_eq!(parse_interval(text), Ok(Duration::from_nanos(nanos)), "{text}");
    }
}

#[test]
fn iso_8601_durations() {
    for (text, millis) in [
        ("PT0S", 0),
        ("P0D", 0),
        ("PT10S", 10_000),
        ("PT1M", 60_000),
        (" PT1M30S ", 90_000),
        ("PT0.5S", 500),
        ("PT0,5S", 500),
        ("PT1.5H", 5_400_000),
        ("PT36H", 129_600_000),
        ("P1DT12H", 129_600_000),
        ("P1W", 604_800_000),
        ("P1W1DT1H1M1.001S", 694_861_001),
        ("P365D", 31_536_000_000),
    ] {
        for text in [text, &text.to_lowercase()] {
            assert_eq!(parse_interval(text), Ok(Duration::from_millis(millis)), "{text}");
        }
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
        ("10 fortnights", "with the units"),
        ("1 hoµr", "with the units"),
        ("10 millisecondss", "with the units"),
        ("1 min 1 minute", "each unit once"),
        ("1 hour,", "not an interval"),
        ("1 hour and", "not an interval"),
        ("1h,,30m", "not an interval"),
        ("1 hour 30", "needs a unit"),
        ("1M", r#"minutes or months; write "1m""#),
        ("1H30M", "minutes or months"),
        ("1 month", r#"vary in length; write days, as in "30d""#),
        ("2mo", "vary in length"),
        ("1 Year", "vary in length"),
        ("1y", "vary in length"),
        ("P1Y", "vary in length"),
        ("P1M", r#"is a month, and months vary in length; write "PT1M""#),
        ("p1m", "is a month"),
        ("P1MT1S", "is a month"),
        ("P", "not an ISO 8601 duration"),
        ("PT", "not an ISO 8601 duration"),
        ("P1DT", "not an ISO 8601 duration"),
        ("P10S", "with T before"),
        ("P1H", "with T before"),
        ("PT1D", "not an ISO 8601 duration"),
        ("PT1W", "not an ISO 8601 duration"),
        ("PT1Y", "not an ISO 8601 duration"),
        ("PT10", "not an ISO 8601 duration"),
        ("PT1.S", "not an ISO 8601 duration"),
        ("PT10MS", "not an ISO 8601 duration"),
        ("PT1HT1M", "not an ISO 8601 duration"),
        ("PT00:00:10", "not an ISO 8601 duration"),
        ("PT1S1M", "largest first"),
        ("PT1S1S", "each unit once"),
        ("-PT1S", "cannot be negative"),
        ("PT-1S", "cannot be negative"),
        ("PT0.0000000001S", "too many decimals"),
        ("P365DT1S", "at most 365 days"),
        ("P99999999999999999999W", "at most 365 days"),
        ("53 weeks", "at most 365 days"),
        ("18446744073709551617ns", "at most 365 days"),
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
        for text in [
            format!("{h:02}:{m:02}:{s:02}"),
            format!("{h}:{m}:{s}"),
            format!("{h}h{m}m{s}s"),
            format!("{h} hours, {m} minutes and {s} seconds"),
            format!("PT{h}H{m}M{s}S"),
        ] {
            assert_eq!(parse_interval(&text), Ok(Duration::from_secs(seconds)), "{text}");
        }
    }
}

/// Up to eight pieces of one of the three notations.
fn text() -> impl Strategy<Value = String> {
    let of = |start: &'static str, pieces: &'static [&'static str]| {
        prop::collection::vec(prop::sample::select(pieces), 0..9)
            .prop_map(move |pieces| start.to_owned() + &pieces.concat())
    };
    prop_oneof![
        of("", &["0", "9", "59", "99999999999", ":", ".", ",", "d", "h", "m", "s", " ", "-", "é"]),
        of(
            "",
            &["0", "9", "99999999999", ".", ",", " ", "and", "weeks", "MIN", "µ", "s", "ns", "%"]
        ),
        of("P", &["0", "9", "59", "99999999999", ".", ",", "T", "W", "D", "H", "M", "S", "é"]),
    ]
}

proptest! {
    #![proptest_config(seeded(20_000))]

    #[test]
    fn no_text_panics_or_exceeds_a_year(text in text()) {
        assert!(parse_interval(&text).unwrap_or_default() <= crate::random::YEAR);
    }
}

#[test]
fn an_app_setting_is_sent_to_a_policy_loaded_at_run_time() {
    for text in ["%MIN_INTERVAL%", " %Retry:Delay% ", "%SECONDS%s", "00:00:%SECONDS%"] {
        let message = parse_interval(text).unwrap_err().to_string();
        assert!(
            message.contains("at run time") && message.contains("#[retry("),
            "{text}: {message}"
        );
    }
    assert!(parse_interval("10%").unwrap_err().to_string().contains("not an interval"));
}
