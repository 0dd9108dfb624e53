//! Reads NCRONTAB through croner. croner reads a wider dialect, so each field is narrowed first.

use crate::Error;
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];

struct Field {
    name: &'static str,
    first: usize,
    last: usize,
    names: &'static [&'static str],
}

const FIELDS: [Field; 6] = [
    Field { name: "second", first: 0, last: 59, names: &[] },
    Field { name: "minute", first: 0, last: 59, names: &[] },
    Field { name: "hour", first: 0, last: 23, names: &[] },
    Field { name: "day of the month", first: 1, last: 31, names: &[] },
    Field { name: "month", first: 1, last: 12, names: &MONTHS },
    Field { name: "day of the week", first: 0, last: 6, names: &WEEKDAYS },
];

impl Field {
    /// A number in range, or at least three letters of a name.
    fn value(&self, text: &str) -> Option<usize> {
        let named = self
            .names
            .iter()
            .position(|name| text.len() >= 3 && name.starts_with(&text.to_ascii_lowercase()));
        let value = named.map(|index| self.first + index).or_else(|| text.parse().ok())?;
        (self.first..=self.last).contains(&value).then_some(value)
    }

    /// One entry of a list, in the plain form that means the same to both dialects.
    fn entry(&self, text: &str) -> Option<String> {
        let (range, step) = match text.split_once('/') {
            Some((range, step)) => {
                (range, Some(step.parse().ok().filter(|step| (1..=self.last).contains(step))?))
            }
            None => (text, None),
        };
        let range = match (range, range.split_once('-'), step) {
            ("*", ..) => range.to_owned(),
            (_, Some((from, to)), _) => {
                let (from, to) = (self.value(from)?, self.value(to)?);
                (from <= to).then(|| format!("{from}-{to}"))?
            }
            (_, None, Some(_)) => format!("{}-{}", self.value(range)?, self.last),
            (_, None, None) => self.value(range)?.to_string(),
        };
        Some(step.map_or_else(|| range.clone(), |step| format!("{range}/{step}")))
    }

    fn read(&self, text: &str) -> Result<String, Error> {
        let entries: Option<Vec<String>> = text.split(',').map(|entry| self.entry(entry)).collect();
        entries.map(|entries| entries.join(",")).ok_or_else(|| {
            let Self { name, first, last, names } = self;
            let names = names.first().map(|example| format!(" or names such as {}", &example[..3])).unwrap_or_default();
            Error::setting(format_args!(
                "the schedule's {name} is {text:?}; write * or values from {first} to {last}{names}, as a list (1,2), a rising range (1-3) or with a step of 1 to {last} (*/2)"
            ))
        })
    }
}

/// The schedule's times are the union of these patterns' times.
pub(super) fn read(written: &[&str]) -> Result<Vec<Cron>, Error> {
    let seconds = (written.len() == 5).then_some(&"0");
    let fields =
        seconds.into_iter().chain(written).zip(&FIELDS).map(|(text, field)| field.read(text));
    let fields = fields.collect::<Result<Vec<_>, _>>()?;
    // The rules matter when daylight saving time begins or ends. The first runs a repeating
    // schedule through both passes of a repeated hour, but drops the times that the clocks skip.
    // The second runs the skipped times late, which a schedule that matches every hour does not
    // need.
    let rules = if fields[2] == "*" {
        &[FixedTimeRule::NoWildcard][..]
    } else {
        &[FixedTimeRule::NoWildcard, FixedTimeRule::All]
    };
    let patterns = rules.iter().map(|rule| {
        let parser = CronParser::builder()
            .seconds(Seconds::Required)
            .year(Year::Disallowed)
            .dom_and_dow(true);
        let pattern = parser.fixed_time_rule(*rule).build().parse(&fields.join(" "));
        pattern
            .map_err(|error| Error::setting(format_args!("the schedule cannot be read: {error}")))
    });
    patterns.collect()
}
