//! CSV gives the same events however it is cut, and when resumed from its stored dialect.
#![no_main]

use deciban_connectors::decode::Csv;
use deciban_core::batch::Kind::{Json, Number, Text, Time};
use deciban_fuzz::Reading;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [mode, size, bytes @ ..] = data else { return };
    let settings = match mode >> 3 & 3 {
        0 => json!({}),
        1 => json!({ "delimiter": ";", "decimal": "," }),
        2 => json!({ "skip_lines": 1 }),
        _ => json!({ "columns": ["k", "v", "t"] }),
    };
    let fields = &[("v", Number), ("k", Text), ("t", Time), ("v", Json)][..=usize::from(mode >> 5 & 3)];
    Reading { settings, fields, mode: *mode }.however_cut::<Csv>(bytes, *size);
});
