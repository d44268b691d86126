use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn shown(reader: &TimeReader, text: &str) -> String {
    reader.read(text).map_or_else(|why| why, |time| TimeForm::Text.show(time))
}

fn alone(text: &str) -> String {
    shown(&TimeReader::default(), text)
}

#[test]
fn reads_the_relatives_of_rfc_3339() {
    let check = |expected, texts: &[&str]| texts.iter().for_each(|text| assert_eq!(alone(text), expected, "{text}"));
    check("2026-03-01T00:00:00Z", &["2026-03-01", "2026/3/1", " 2026.03.01 ", "2026-03-01 UTC"]);
    check("2026-03-01T09:14:00Z", &["2026-03-01 09:14", "2026/03/01 9:14", "2026-03-01t09:14z", "20260301T091400Z"]);
    check("2026-03-01T09:14:00Z", &["2026-03-01T14:44:00+0530", "2026-03-01 04:14:00-05", "2026-03-01 10:14 +01:00"]);
    check("2026-03-01T09:14:00Z", &["2026-03-01 09:14:00 +0000 UTC", "2026-03-01T10:14[Europe/Paris]"]);
    check("2026-03-01T09:14:03.12Z", &["2026-03-01 09:14:03,120", "2026-03-01 09:14:03.120000000999 UTC"]);
    check("2016-12-31T23:59:59Z", &["2016-12-31T23:59:60Z"]);
}

#[test]
fn refusals_name_the_remedy() {
    for (text, remedy) in [
        ("01/02/2024", r#"set `time_format` to "%d/%m/%Y" or "%m/%d/%Y""#),
        ("01/02/24 10:30", r#""%d/%m/%y %H:%M" or "%m/%d/%y %H:%M""#),
        ("01.02.2024 10:30:00", r#"`time_format = "%d.%m.%Y %H:%M:%S"`"#),
        ("2/13/2024 1:05:00 PM", r#"`time_format = "%m/%d/%Y %I:%M:%S %p"`"#),
        ("10/Oct/2000:13:55:36 -0700", r#"`time_format = "%d/%b/%Y:%H:%M:%S %z"`"#),
        ("2026-02-30T00:00:00Z", "is not a valid time"),
        ("2026-03-01 09:14:03 CET", "`time_format`"),
        ("", "is not a valid time"),
        ("9999-12-31", "outside the years 1678 to 2261"),
        ("20260301091403", "`time_unit`"),
        ("20260131", r#"`time_format = "%Y%m%d"` or `time_unit`"#),
        ("202601311200", r#"`time_format = "%Y%m%d%H%M"`"#),
        ("1e400", "`time_unit`"),
    ] {
        let reader = TimeReader::default();
        let why = reader.read(text).unwrap_err();
        assert!(why.starts_with(&quote(text)) && why.contains(remedy), "{why}");
        assert_eq!(reader.form(), None);
    }
}

#[test]
fn numbers_are_exact_in_the_likely_unit() {
    use TimeUnit::*;
    for (text, unit, nanos) in [
        ("1772356443.123456789", Seconds, 1_772_356_443_123_456_789),
        ("1.772356443123E+9", Seconds, 1_772_356_443_123_000_000),
        ("+1772356443123.5", Milliseconds, 1_772_356_443_123_500_000),
        ("1772356443123456", Microseconds, 1_772_356_443_123_456_000),
        ("1772356443123456789", Nanoseconds, 1_772_356_443_123_456_789),
        ("95617584000", Milliseconds, 95_617_584_000_000_000),
        ("-.5", Seconds, -500_000_000),
        ("0e999999999", Seconds, 0),
        ("19e-10", Seconds, 1),
    ] {
        let reader = TimeReader::default();
        assert_eq!((reader.read(text), reader.form()), (Ok(Time(nanos)), Some(TimeForm::Number(unit))), "{text}");
    }
    assert!(alone("95617583999").contains("as seconds"));
}

#[test]
fn the_first_good_stamp_fixes_the_form() {
    let numeric = TimeReader::default();
    numeric.read("1772356443123").unwrap();
    assert_eq!(shown(&numeric, "1500"), "1970-01-01T00:00:01.5Z");
    assert_eq!(shown(&numeric, "2026-03-01T00:00:00Z"), "2026-03-01T00:00:00Z");
    assert_eq!(numeric.form(), Some(TimeForm::Number(TimeUnit::Milliseconds)));

    let textual = TimeReader::default();
    textual.read("2026-03-01").unwrap();
    assert!(shown(&textual, "1772356443").contains("set `time_unit`"));

    let given = TimeReader::new(Some(TimeUnit::Microseconds), None, None).unwrap();
    assert_eq!(given.read("7"), Ok(Time(7000)));
}

#[test]
fn zones_apply_to_stamps_without_one() {
    let paris = TimeReader::new(None, Some("Europe/Paris"), None).unwrap();
    for (text, expected) in [
        ("2026-07-01 12:00:00", "2026-07-01T10:00:00Z"),
        ("2026-01-01", "2025-12-31T23:00:00Z"),
        ("2026-07-01 12:00:00Z", "2026-07-01T12:00:00Z"),
        ("2026-07-01 12:00:00 UTC", "2026-07-01T12:00:00Z"),
        // Skipped, and repeated.
        ("2026-03-29 02:30:00", "2026-03-29T01:30:00Z"),
        ("2026-10-25 02:30", "2026-10-25T00:30:00Z"),
    ] {
        assert_eq!(shown(&paris, text), expected, "{text}");
    }
    let offset = TimeReader::new(None, Some("-03:30"), None).unwrap();
    assert_eq!(shown(&offset, "2026-07-01 12:00:00.5"), "2026-07-01T15:30:00.5Z");
}

#[test]
fn patterns() {
    for (pattern, text, expected) in [
        ("%d/%b/%Y:%H:%M:%S %z", "10/Oct/2000:13:55:36 -0700", "2000-10-10T20:55:36Z"),
        ("%a, %d %b %Y %H:%M:%S GMT", "Sun, 01 Mar 2026 09:14:03 GMT", "2026-03-01T09:14:03Z"),
        ("%d.%m.%Y", "01.02.2024", "2024-01-31T23:00:00Z"),
        ("%Y%m%d%H%M%S", "20260301091403", "2026-03-01T08:14:03Z"),
        ("%Y-%d-%m %H:%M:%S", "2026-03-01 09:14:03", "2026-01-03T08:14:03Z"),
        ("%s", "1772356443", "2026-03-01T09:14:03Z"),
        ("%s%.f", "1772356443.25", "2026-03-01T09:14:03.25Z"),
        ("%d.%m.%Y", "2024-02-01", "\"2024-02-01\" does not fit the `time_format`"),
    ] {
        let found = shown(&TimeReader::new(None, Some("+01:00"), Some(pattern)).unwrap(), text);
        assert!(found.starts_with(expected), "{text}: {found}");
    }
}

#[test]
fn bad_settings_are_blamed() {
    let problems = |unit, zone, pattern| TimeReader::new(unit, zone, pattern).unwrap_err().to_string();
    assert!(problems(None, Some("Europe/Pariss"), None).ends_with("did you mean `Europe/Paris`?"));
    for zone in ["UTC+2", "+99:00", ""] {
        assert!(problems(None, Some(zone), None).starts_with("time_zone: "), "{zone}");
    }
    for pattern in ["", "%", "yyyy-MM-dd", "%b %d %H:%M:%S", "%F %T %Z"] {
        assert!(problems(None, None, Some(pattern)).starts_with("time_format: "), "{pattern}");
    }
    assert!(problems(Some(TimeUnit::Seconds), None, Some("%F")).starts_with("time_unit: "));
}

fn by_jiff(text: &str, zone: &TimeZone) -> Option<Time> {
    let stamp = match Pieces::parse(text).ok()?.offset() {
        Some(_) => text.parse::<Timestamp>().ok()?,
        None => zone.to_timestamp(text.parse().ok()?).ok()?,
    };
    Some(Time(stamp.as_nanosecond().try_into().ok()?))
}

#[test]
fn the_fast_path_knows_every_month() {
    let months = (1678..2262).flat_map(|year| (1..=12).map(move |month| jiff::civil::date(year, month, 1)));
    for date in months.flat_map(|first| [first, first.last_of_month()]) {
        let expected = TimeZone::UTC.to_timestamp(date.at(23, 59, 58, 0)).unwrap().as_nanosecond();
        assert_eq!(rfc3339::read(format!("{date}T23:59:58Z").as_bytes(), None), Some(Time(expected as i64)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_fast_path_equals_jiff(
        date in "(1[6-9]|2[0-2])([0-9]{2}|00)-(0[0-9]|02|1[0-3])-([0-2][0-9]|29|3[0-2])",
        clock in "[T ]([01][0-9]|2[0-4]):([0-5][0-9]|[0-6]0):([0-5][0-9]|[0-6]0)([.,][0-9]{1,9})?",
        offset in "(Z|[+-]([01][0-9]|2[0-3]):?[0-6][0-9])?",
        damage in prop::option::weighted(0.3, (0..35usize, 0..128u8)),
        zone in prop::option::of(Just("America/New_York")),
    ) {
        let mut bytes = format!("{date}{clock}{offset}").into_bytes();
        if let Some((place, byte)) = damage.filter(|(place, _)| *place < bytes.len()) {
            bytes[place] = byte;
        }
        let (text, zone) = (String::from_utf8(bytes).unwrap(), zone.map(|name| zone_named(name).unwrap()));
        let expected = by_jiff(&text, zone.as_ref().unwrap_or(&TimeZone::UTC));
        if let Some(fast) = rfc3339::read(text.as_bytes(), zone.as_ref()) {
            prop_assert_eq!(Some(fast), expected, "{}", text);
        }
        let read = TimeReader { zone, ..TimeReader::default() }.read(&text).ok();
        prop_assert!(read == expected || damage.is_some() && expected.is_none(), "{text}: {read:?}");
    }

    #[test]
    fn numbers_read_back_as_written(nanos in i64::MIN + 1.., unit in 0..4usize) {
        let unit = [TimeUnit::Seconds, TimeUnit::Milliseconds, TimeUnit::Microseconds, TimeUnit::Nanoseconds][unit];
        let reader = TimeReader::new(Some(unit), None, None).unwrap();
        prop_assert_eq!(reader.read(&TimeForm::Number(unit).show(Time(nanos))), Ok(Time(nanos)));
    }

    #[test]
    fn a_refusal_quotes_any_text(text in "(2026[-/]0?3[-/]0?1[ T])?[-+0-9.,:/ eTZé\\[]{0,24}") {
        prop_assert!(TimeReader::default().read(&text).err().is_none_or(|why| why.starts_with(&quote(&text))));
    }
}
