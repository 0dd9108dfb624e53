//! When a timer runs.

use super::ncrontab;
use crate::Error;
use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use windows_timezones::WindowsTimezone;

const LONGEST_TEXT: usize = 1024;

/// NCRONTAB with six fields (the second first) or five, or an
/// [interval](retry_runtime::parse_interval) from one start to the next.
///
/// As on Azure, and unlike Unix cron, the day of the month and the day of the week must both match.
/// Times are UTC unless a [zone](Self::with_time_zone) is set.
///
/// ```
/// use retry_host::TimerSchedule;
///
/// let every_five_minutes: TimerSchedule = "0 */5 * * * *".parse()?;
/// let weekday_mornings: TimerSchedule = "30 9 * * Mon-Fri".parse()?;
/// let every_90_seconds: TimerSchedule = "00:01:30".parse()?;
/// # Ok::<(), retry_host::Error>(())
/// ```
#[derive(Clone)]
pub struct TimerSchedule {
    text: String,
    times: Times,
    zone: TimeZone,
}

#[derive(Clone)]
enum Times {
    Every(Duration),
    Matching(Vec<Cron>),
}

/// For a text that is not a valid schedule: whether it looks more like an interval than like
/// NCRONTAB with too few fields. This chooses the error message.
fn is_meant_as_interval(fields: &[&str]) -> bool {
    let starts = |field: &str, test: fn(char) -> bool| field.starts_with(test);
    match fields {
        [one] => starts(one, |first| first.is_ascii_digit() || first == 'P'),
        [number, unit, ..] => starts(number, char::is_numeric) && starts(unit, char::is_alphabetic),
        [] => false,
    }
}

impl FromStr for TimerSchedule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.len() > LONGEST_TEXT {
            return Err(Error::setting("the schedule is over 1,024 bytes; use ranges and steps"));
        }
        let fields: Vec<&str> = text.split_whitespace().collect();
        let times = match (retry_runtime::parse_interval(text), fields.len()) {
            (Ok(Duration::ZERO), _) => {
                return Err(Error::setting(
                    r#"the schedule's interval is zero; write one such as "1s""#,
                ));
            }
            (Ok(interval), _) => Times::Every(interval),
            (_, 5 | 6) => Times::Matching(ncrontab::read(&fields)?),
            (Err(error), _) if is_meant_as_interval(&fields) => {
                return Err(Error::setting(format_args!(
                    "the schedule's interval is {text:?}: {error}"
                )));
            }
            (_, count) => {
                return Err(Error::setting(format_args!(
                    r#"the schedule {text:?} has {count} of six fields (second, minute, hour, day, month, weekday); write them as in "0 */5 * * * *", or leave out the second, or write an interval such as "5m""#
                )));
            }
        };
        let schedule = Self { text: fields.join(" "), times, zone: TimeZone::UTC };
        match schedule.next_after(UNIX_EPOCH) {
            Some(_) => Ok(schedule),
            None => Err(Error::setting(format_args!(
                "the schedule {text:?} never comes: its day of the month is in none of its months"
            ))),
        }
    }
}

impl TimerSchedule {
    /// Reads the fields as local time in a zone, by its IANA name or its Windows name.
    ///
    /// When the clocks go back, a time of day runs once, and a schedule with `*` or a step in its
    /// time runs through both hours. A time that the clocks skip runs right after the change.
    ///
    /// ```
    /// let schedule: retry_host::TimerSchedule = "0 30 9 * * *".parse()?;
    /// let in_berlin = schedule.with_time_zone("Europe/Berlin")?;
    /// # Ok::<(), retry_host::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The system knows no such zone.
    pub fn with_time_zone(self, name: &str) -> Result<Self, Error> {
        let by_windows_name =
            || TimeZone::get(name.trim().parse::<WindowsTimezone>().ok()?.tzdb_id()).ok();
        let zone = TimeZone::get(name.trim()).ok().or_else(by_windows_name).filter(|zone| !zone.is_unknown()).ok_or_else(|| {
            Error::setting(format_args!(
                r#"the time zone {name:?} is not known; write an IANA name such as "Europe/Berlin" or a Windows one such as "W. Europe Standard Time", and check that the system has tzdata"#
            ))
        })?;
        Ok(Self { zone, ..self })
    }

    /// The first occurrence later than `time`, or `None` past the end of the calendar.
    ///
    /// ```
    /// # use std::time::{Duration, UNIX_EPOCH};
    /// let schedule: retry_host::TimerSchedule = "0 */5 * * * *".parse()?;
    /// assert_eq!(schedule.next_after(UNIX_EPOCH), Some(UNIX_EPOCH + Duration::from_secs(300)));
    /// # Ok::<(), retry_host::Error>(())
    /// ```
    #[must_use]
    pub fn next_after(&self, time: SystemTime) -> Option<SystemTime> {
        match &self.times {
            Times::Every(interval) => time.checked_add(*interval),
            Times::Matching(patterns) => {
                let local = Timestamp::try_from(time).ok()?.to_zoned_datetime(self.zone.clone());
                let times = patterns
                    .iter()
                    .filter_map(|pattern| pattern.find_next_occurrence(&local, false).ok());
                times.map(|next| next.timestamp()).min()?.try_into().ok()
            }
        }
    }
}

/// The schedule as it was written, and its zone. A stored status is tied to this text.
impl fmt::Display for TimerSchedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.text, self.zone.iana_name().unwrap_or("UTC"))
    }
}

impl fmt::Debug for TimerSchedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TimerSchedule").field(&self.to_string()).finish()
    }
}
