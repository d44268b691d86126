//! JSON Lines gives the same events however it is cut, and reads a line as `serde_json` does.
#![no_main]

use deciban_connectors::decode::JsonLines;
use deciban_core::batch::Kind::{self, Json, Number, Text, Time};
use deciban_fuzz::Reading;
use serde_json::{Value, json};

const FIELDS: [&[(&str, Kind)]; 4] = [
    &[("v", Number), ("k", Text)],
    &[("v", Number), ("v", Text), ("k", Json), ("n.x", Number), ("n.y[0]", Text)],
    &[("t", Time), ("n", Json), ("n.x", Number)],
    &[],
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [mode, size, bytes @ ..] = data else { return };
    let settings = if mode & 32 == 0 { json!({}) } else { json!({ "records": "n" }) };
    Reading { settings, fields: FIELDS[usize::from(mode >> 3 & 3)], mode: *mode }
        .however_cut::<JsonLines>(bytes, *size);
    bytes.split(|&byte| byte == b'\n').take(2).for_each(agrees_with_serde);
});

fn agrees_with_serde(line: &[u8]) {
    let outcome = Reading { settings: json!({}), fields: FIELDS[0], mode: 1 }.however_cut::<JsonLines>(line, u8::MAX);
    let text = String::from_utf8_lossy(line);
    let Ok(expected @ Value::Object(_)) = serde_json::from_slice(line) else {
        let is_extended = ["NaN", "Infinity", "\u{feff}"].iter().any(|word| text.contains(word));
        // Ignoring a value also accepts a number that is too large for a float.
        let is_object = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok() && text.trim().starts_with('{');
        return assert!(outcome.events.is_empty() || is_extended || is_object, "accepted {text}");
    };
    if text.matches(['[', '{']).count() > deciban_core::limits::NESTING {
        return;
    }
    let [event] = &outcome.events[..] else { panic!("{text} gave {outcome:?}") };
    let value = |index: usize| serde_json::from_str::<Value>(event[index].as_ref().unwrap()).unwrap();
    assert_eq!(value(2), expected);
    // A member that is named twice is a fault here, while `serde_json` takes the last.
    if event.iter().any(|cell| cell.as_ref().is_err_and(|fault| fault.contains("more than one member"))) {
        return;
    }
    if expected["v"].is_number() {
        assert_eq!(value(0).as_f64(), expected["v"].as_f64());
    }
    if expected["k"].as_str().is_some_and(|key| !key.is_empty()) {
        assert_eq!(value(1), expected["k"]);
    }
}
