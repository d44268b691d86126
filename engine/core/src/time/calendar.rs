//! Dates that start with the year, and time zones.

use jiff::civil::DateTime;
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::TimeZone;

use super::{Time, pattern};
use crate::problem::{quote, suggest};

pub(super) const OUT_OF_RANGE: &str = "lies outside the years 1678 to 2261";

/// The zone with an IANA name, or at an offset such as `+05:30`.
pub(crate) fn zone_named(name: &str) -> Result<TimeZone, String> {
    let name = name.trim();
    let zone = match name {
        "Z" => Ok(TimeZone::UTC),
        _ if name.starts_with(['+', '-']) => DateTimeParser::new().parse_time_zone(name),
        // Not the parser above: it takes `UTC+2` for a POSIX rule, which means two hours behind.
        _ => TimeZone::get(name),
    };
    zone.map_err(|_| {
        let known: Vec<String> = jiff::tz::db().available().map(|name| name.to_string()).collect();
        let nearest = suggest(name, known.iter().map(String::as_str));
        let nearest = if nearest.ends_with('?') { format!("; {nearest}") } else { String::new() };
        format!("{} is neither a zone such as Europe/Paris nor an offset such as +05:30{nearest}", quote(name))
    })
}

/// Reads RFC 3339 or a relative. An error is the rest of a sentence that starts with `text`.
pub(super) fn read(text: &str, zone: Option<&TimeZone>) -> Result<Time, String> {
    let (stamp, zone) = match text.strip_suffix("UTC").or(text.strip_suffix("GMT")) {
        Some(stamp) => (stamp.trim_end(), None),
        None => (text, zone),
    };
    let tidied = tidy(stamp);
    let pieces = Pieces::parse(tidied.as_deref().unwrap_or(stamp)).map_err(|_| pattern::advice(text))?;
    let own_zone = match pieces.to_numeric_offset() {
        Some(offset) => Some(TimeZone::fixed(offset)),
        None => pieces.to_time_zone().map_err(|_| "names an unknown time zone")?,
    };
    instant(pieces.date().to_datetime(pieces.time().unwrap_or_default()), own_zone.as_ref().or(zone))
}

/// Respells a stamp that starts with a four-digit year and a separator as ISO 8601 has it.
fn tidy(text: &str) -> Option<String> {
    let (date, rest) = text.split_once(['T', 't', ' ']).unwrap_or((text, ""));
    let mut parts = date.splitn(3, ['-', '/', '.']);
    let (year, month, day) = (parts.next().filter(|year| year.len() == 4)?, parts.next()?, parts.next()?);
    let date = format!("{year}-{month:0>2}-{day:0>2}");
    if rest.is_empty() {
        return Some(date);
    }
    let rest = rest.trim_start();
    let (clock, offset) = rest.split_at(rest.find([' ', '+', '-', 'Z', 'z', '[']).unwrap_or(rest.len()));
    let padding = if clock.find(':') == Some(1) { "0" } else { "" };
    let past_nanos = clock.find(['.', ',']).and_then(|point| clock.split_at_checked(point + 10));
    let clock = past_nanos.filter(|(_, past)| past.bytes().all(|b| b.is_ascii_digit())).map_or(clock, |(kept, _)| kept);
    let offset = offset.strip_prefix(' ').filter(|offset| offset.starts_with(['+', '-', 'Z'])).unwrap_or(offset);
    Some(format!("{date}T{padding}{clock}{offset}"))
}

/// When the clocks of `zone`, by default UTC, show `wall`. Around a change, the earlier offset applies.
pub(super) fn instant(wall: DateTime, zone: Option<&TimeZone>) -> Result<Time, String> {
    let stamp = zone.map_or_else(|| TimeZone::UTC.to_timestamp(wall), |zone| zone.to_timestamp(wall));
    stamp.ok().and_then(|stamp| from_nanos(stamp.as_nanosecond())).ok_or_else(|| OUT_OF_RANGE.into())
}

pub(super) fn from_nanos(nanos: i128) -> Option<Time> {
    Time(nanos.try_into().ok()?).known()
}
