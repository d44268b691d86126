//! The formats of metrics give the same events however they are cut, and a series reads back as itself.
#![no_main]

use deciban_connectors::decode::{Graphite, Influx, Prometheus};
use deciban_core::batch::Kind::{self, Json, Number, Text, Time};
use deciban_fuzz::Reading;
use deciban_runtime::{Component, InputFormat};
use serde_json::json;

const FIELDS: &[(&str, Kind)] =
    &[("series", Text), ("value", Number), ("time", Time), ("k", Text), ("value", Json), ("path[1]", Text)];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [mode, size, bytes @ ..] = data else { return };
    let reading = Reading { settings: json!({}), fields: FIELDS, mode: *mode };
    match mode >> 3 & 3 {
        0 => check::<Influx>(&reading, bytes, *size, "value=1"),
        1 => check::<Graphite>(&reading, bytes, *size, "1"),
        _ => check::<Prometheus>(&reading, bytes, *size, "1"),
    }
});

fn check<F: Component + InputFormat>(reading: &Reading<'_>, bytes: &[u8], size: u8, value: &str) {
    for event in reading.however_cut::<F>(bytes, size).events.iter().take(2) {
        let series: String = serde_json::from_str(event[0].as_ref().unwrap()).unwrap();
        // The blank keeps a mark at the start of the name from passing for that of the stream.
        let again = reading.however_cut::<F>(format!(" {series} {value}\n").as_bytes(), u8::MAX);
        assert_eq!(again.events.first().map(|event| &event[0]), Some(&event[0]), "{again:?}");
    }
}
