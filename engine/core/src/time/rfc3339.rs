//! The fast path for the common shapes of RFC 3339. What it declines goes to the general reader.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Time, calendar};

/// Reads `2026-03-01T09:14:03`, or the same with a space, then an optional fraction and offset.
#[inline]
pub(super) fn read(text: &[u8], zone: Option<&TimeZone>) -> Option<Time> {
    let (head, rest) = text.split_first_chunk::<19>()?;
    let date = pairs(head.first_chunk()?, b"0000-00-")?;
    let clock = pairs(head.last_chunk()?, b"00:00:00")?;
    let (year, month, day) = (u32::from(date[0]) * 100 + u32::from(date[2]), date[5], two_digits(head[8], head[9])?);
    let (hour, minute, second) = (clock[0], clock[3], clock[6]);
    if !matches!(head[10], b'T' | b' ') || hour > 23 || minute > 59 || second > 59 {
        return None;
    }
    let of_day = i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second);
    let wall = days_since_1970(year, month, day)? * 86_400 + of_day;
    let (nanos, rest) = fraction(rest)?;
    let seconds = match (rest, zone) {
        ([b'Z'], _) | ([], None) => wall,
        ([], Some(zone)) => in_zone(wall, zone)?,
        (&[sign @ (b'+' | b'-'), h0, h1, b':', m0, m1] | &[sign @ (b'+' | b'-'), h0, h1, m0, m1], _) => {
            let hours = two_digits(h0, h1).filter(|hours| *hours < 24)?;
            let minutes = two_digits(m0, m1).filter(|minutes| *minutes < 60)?;
            let offset = i64::from(hours) * 3600 + i64::from(minutes) * 60;
            if sign == b'+' { wall - offset } else { wall + offset }
        }
        _ => return None,
    };
    Some(Time(seconds * 1_000_000_000 + nanos))
}

/// Reads a date alone, or with hours and minutes.
pub(super) fn read_short(text: &[u8], zone: Option<&TimeZone>) -> Option<Time> {
    let mut whole = *b"0000-00-00T00:00:00";
    whole[..Some(text.len()).filter(|length| matches!(length, 10 | 16))?].copy_from_slice(text);
    read(&whole, zone)
}

/// If `text` has digits where `shape` has zeros and equals it elsewhere: at each place, the
/// two-digit number that starts there.
#[inline]
fn pairs(text: &[u8; 8], shape: &[u8; 8]) -> Option<[u8; 8]> {
    let values = u64::from_le_bytes(*text) ^ u64::from_le_bytes(*shape);
    // Adding this sets a byte's top bit if a digit exceeds 9 or a separator differs.
    let headroom = u64::from_le_bytes(shape.map(|byte| if byte == b'0' { 0x76 } else { 0x7f }));
    let fits = (values | values.wrapping_add(headroom)) & 0x8080_8080_8080_8080 == 0;
    fits.then(|| (values * 10 + (values >> 8)).to_le_bytes())
}

#[inline]
fn two_digits(tens: u8, ones: u8) -> Option<u8> {
    (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| (tens - b'0') * 10 + (ones - b'0'))
}

/// `None` for a date that does not exist, or in a year that [`Time`] does not wholly cover.
#[inline]
fn days_since_1970(year: u32, month: u8, day: u8) -> Option<i64> {
    const LENGTH: [u8; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    const SINCE_MARCH: [u32; 12] = [306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275];
    let index = usize::from(month.wrapping_sub(1));
    let is_leap_day = || (month, day) == (2, 29) && jiff::civil::Date::new(year as i16, 2, 29).is_ok();
    if !(1678..=2261).contains(&year) || day == 0 || (day > *LENGTH.get(index)? && !is_leap_day()) {
        return None;
    }
    // Years that start in March have their leap day last.
    let year = year - u32::from(month < 3);
    Some(i64::from(year * 365 + year / 4 - year / 100 + year / 400 + SINCE_MARCH[index] + u32::from(day)) - 719_469)
}

/// The nanoseconds of a leading fraction, and what follows it.
#[inline]
fn fraction(text: &[u8]) -> Option<(i64, &[u8])> {
    const SCALE: [i64; 9] = [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
    let [b'.' | b',', digits @ ..] = text else { return Some((0, text)) };
    let (mut nanos, mut count) = (0, 0);
    for (digit, scale) in digits.iter().zip(SCALE).take_while(|(digit, _)| digit.is_ascii_digit()) {
        nanos += i64::from(digit - b'0') * scale;
        count += 1;
    }
    (count > 0).then(|| (nanos, &digits[count..]))
}

/// The seconds since 1970 at which the clocks of `zone` show what those of UTC show at `wall`.
fn in_zone(wall: i64, zone: &TimeZone) -> Option<i64> {
    let wall = TimeZone::UTC.to_datetime(Timestamp::from_second(wall).ok()?);
    Some(calendar::instant(wall, Some(zone)).ok()?.0 / 1_000_000_000)
}
