//! Time stamps and durations read back as they are written, and stamps agree with `jiff`.
#![no_main]

use deciban_core::time::{Duration, TimeReader, TimeUnit};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [mode, bytes @ ..] = data else { return };
    let Ok(text) = str::from_utf8(bytes) else { return };
    if let Ok(duration) = text.parse::<Duration>() {
        assert_eq!(duration.to_string().parse(), Ok(duration));
    }

    let (stamp, pattern) = text.split_once('\n').map_or((text, None), |(stamp, pattern)| (stamp, Some(pattern)));
    let unit = [None, Some(TimeUnit::Seconds), Some(TimeUnit::Milliseconds), Some(TimeUnit::Nanoseconds)];
    let zone = (mode & 4 != 0).then_some("Europe/Berlin");
    let Ok(reader) = TimeReader::new(unit[usize::from(mode & 3)], zone, pattern) else { return };
    let Ok(time) = reader.read(stamp) else { return };
    assert!(time.known().is_some());
    assert_eq!(reader.read(stamp), Ok(time), "fixing the form changed the time");
    if pattern.is_none() {
        assert_eq!(reader.read(&reader.form().unwrap().show(time)), Ok(time));
        // An offset is rounded to whole seconds, which is all that any zone has.
        let offset = stamp.split('[').next().unwrap().rsplit(['+', '-']).next().unwrap();
        let is_rounded = offset.contains(['.', ',']) && !offset.ends_with(['Z', 'z']);
        if !is_rounded && let Ok(expected) = stamp.parse::<jiff::Timestamp>() {
            assert_eq!(i128::from(time.0), expected.as_nanosecond());
        }
    }
});
