use jiff::Timestamp;
use retry_host::TimerSchedule;
use std::time::SystemTime;
use testkit::table::{rows, unquoted};

fn next(schedule: &TimerSchedule, start: &str, count: usize) -> Vec<String> {
    let start = SystemTime::try_from(start.parse::<Timestamp>().unwrap()).unwrap();
    let times =
        std::iter::successors(schedule.next_after(start), |time| schedule.next_after(*time));
    times.take(count).map(|time| Timestamp::try_from(time).unwrap().to_string()).collect()
}

#[test]
fn conformance_table() {
    for [expression, start, theirs, expected] in rows(include_str!("../data/ncrontab.tsv")) {
        let ours =
            unquoted(expression).parse().map(|schedule| next(&schedule, start, 3).join(",")).ok();
        let agrees = ours.as_deref() == Some(theirs);
        let passes = match expected {
            "same" => agrees,
            "refuse" => ours.is_none(),
            _ => agrees || ours.is_none() || theirs == "error",
        };
        assert!(passes, "{expression} gave {ours:?}");
    }
}

/// The UTC times of day of the next occurrences in Berlin.
fn in_berlin(expression: &str, start: &str, count: usize) -> String {
    let schedule =
        expression.parse::<TimerSchedule>().unwrap().with_time_zone("Europe/Berlin").unwrap();
    next(&schedule, start, count).iter().map(|time| &time[8..16]).collect::<Vec<_>>().join(" ")
}

#[test]
fn when_clocks_go_back_a_time_of_day_runs_once_and_a_repeating_one_twice() {
    let start = "2025-10-25T23:50:00Z";
    assert_eq!(in_berlin("0 30 2 * * *", start, 2), "26T00:30 27T01:30");
    assert_eq!(in_berlin("0 30 2,14 * * *", start, 2), "26T00:30 26T13:30");
    assert_eq!(in_berlin("0 30 * * * *", start, 3), "26T00:30 26T01:30 26T02:30");
    assert_eq!(
        in_berlin("0 */30 2 * * *", start, 5),
        "26T00:00 26T00:30 26T01:00 26T01:30 27T01:00"
    );
}

#[test]
fn when_clocks_go_forward_a_skipped_time_runs_later() {
    let start = "2025-03-30T00:10:00Z";
    assert_eq!(in_berlin("0 30 2 * * *", start, 2), "30T01:00 31T00:30");
    assert_eq!(in_berlin("0 0 */2 * * *", start, 2), "30T01:00 30T02:00");
    assert_eq!(in_berlin("0 30 * * * *", start, 2), "30T00:30 30T01:30");
}

#[test]
fn intervals_full_names_and_open_steps() {
    let times = |text: &str| next(&text.parse().unwrap(), "2025-01-15T10:17:23.5Z", 3).join(" ");
    assert_eq!(
        times("90s"),
        "2025-01-15T10:18:53.5Z 2025-01-15T10:20:23.5Z 2025-01-15T10:21:53.5Z"
    );
    assert_eq!(times("0 0 * January Monday"), times("0 0 0 * 1 1"));
    assert_eq!(times("0 0 0 * * 1/2"), times("0 0 0 * * Mon,Wed,Fri"));
}

#[test]
fn an_error_names_the_field() {
    for (text, expected) in [
        ("60 * * * * *", r#"second is "60"; write * or values from 0 to 59"#),
        ("*/0 * * * *", "minute is"),
        ("0 0 22-2 * * *", "hour is"),
        ("0 0 0 L * *", "day of the month is"),
        ("0 0 0 1 Ma *", "names such as jan"),
        ("0 0 0 * * 7", "day of the week is"),
        ("0 0 0 31 2 *", "never comes"),
        ("* * * *", "has 4 of six fields"),
        ("0 0 * *", "has 4 of six fields"),
        ("00:05", "two fields are ambiguous"),
        ("1 month", "vary in length"),
        ("P1M", "vary in length"),
        ("0", "interval is zero"),
        (&"1,".repeat(600), "over 1,024 bytes"),
    ] {
        let message = text.parse::<TimerSchedule>().unwrap_err().to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
    let schedule: TimerSchedule = "0 0 * * *".parse().unwrap();
    let zoned = |name| schedule.clone().with_time_zone(name).map(|schedule| schedule.to_string());
    assert_eq!(zoned("W. Europe Standard Time").unwrap(), "0 0 * * * (Europe/Berlin)");
    assert_eq!(zoned("UTC").unwrap(), "0 0 * * * (UTC)");
    let message = zoned("Berlin").unwrap_err().to_string();
    assert!(message.starts_with(r#"the time zone "Berlin" is not known"#), "{message}");
}
