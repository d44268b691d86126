//! Time stamps that follow a `time_format`.

use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::TimeZone;

use super::{Time, calendar};
use crate::problem::quote;

/// The dates and times of day that [`advice`] combines.
const DATES: [&str; 14] = [
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d/%b/%Y",
    "%d-%b-%Y",
    "%d %b %Y",
    "%b %d, %Y",
    "%a, %d %b %Y",
    "%Y-%m-%d",
];
const CLOCKS: [&str; 9] = [
    "",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S%.f",
    " %I:%M %p",
    " %I:%M:%S %p",
    " %H:%M:%S %z",
    ":%H:%M:%S %z",
    " %H:%M:%S GMT",
];

/// Whether `pattern` can spell a time at all: it must read back what it writes.
pub(super) fn check(pattern: &str) -> Result<(), String> {
    let round_trip = || {
        let sample = jiff::civil::date(2001, 11, 23).at(4, 5, 6, 789_000_000).to_zoned_datetime(TimeZone::UTC)?;
        let fields = strtime::parse(pattern, strtime::format(pattern, &sample)?)?;
        if fields.timestamp().is_none() { fields.to_datetime().map(drop) } else { Ok(()) }
    };
    round_trip().map_err(|why: jiff::Error| {
        let example = "\"%d/%m/%Y %H:%M:%S\"";
        format!("{} is not a strftime pattern with a year, month and day, such as {example}: {why}", quote(pattern))
    })
}

/// Reads `text` by `pattern`. An error is the rest of a sentence that starts with `text`.
pub(super) fn read(pattern: &str, text: &str, zone: Option<&TimeZone>) -> Result<Time, String> {
    let misfit = |why: jiff::Error| format!("does not fit the `time_format` {}: {why}", quote(pattern));
    let fields = strtime::parse(pattern.trim(), text).map_err(misfit)?;
    if let Some(stamp) = fields.timestamp() {
        // `%s` holds whole seconds, and a fraction after it is a field of its own.
        let fraction = i128::from(fields.subsec_nanosecond().unwrap_or(0) - stamp.subsec_nanosecond().abs());
        let nanos = stamp.as_nanosecond() + if stamp.as_second() < 0 { -fraction } else { fraction };
        return calendar::from_nanos(nanos).ok_or_else(|| calendar::OUT_OF_RANGE.into());
    }
    let own_zone = match fields.offset() {
        Some(offset) => Some(TimeZone::fixed(offset)),
        None if ["Z", "UTC", "GMT"].iter().any(|name| pattern.ends_with(name)) => Some(TimeZone::UTC),
        None => fields.iana_time_zone().map(TimeZone::get).transpose().map_err(misfit)?,
    };
    calendar::instant(fields.to_datetime().map_err(misfit)?, own_zone.as_ref().or(zone))
}

/// The rest of a sentence that starts with `text`, which is no time without a pattern.
pub(super) fn advice(text: &str) -> String {
    let dates = DATES.iter().filter(|date| BrokenDownTime::parse_prefix(date, text).is_ok());
    let fitting = |date| CLOCKS.iter().map(|clock| format!("{date}{clock}")).find(|it| read(it, text, None).is_ok());
    match &dates.filter_map(fitting).collect::<Vec<_>>()[..] {
        [] => "is not a valid time such as 2026-03-01T09:14:03Z or a number; other forms need a `time_format`".into(),
        [only] => format!("needs a pattern to be read; set `time_format = {only:?}`"),
        [day_first, month_first, ..] => {
            format!("may have the day or the month first; set `time_format` to {day_first:?} or {month_first:?}")
        }
    }
}
