//! Whatever a request of remote write holds, each line that it becomes is one event or one rejection.
#![no_main]

use deciban_connectors::decode::Prometheus;
use deciban_connectors::transport::remote_write_lines;
use deciban_core::batch::Kind::{Number, Text, Time};
use deciban_fuzz::Reading;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|request: &[u8]| {
    let Some(lines) = remote_write_lines(request) else { return };
    let fields = &[("series", Text), ("value", Number), ("time", Time)];
    let outcome = Reading { settings: json!({}), fields, mode: 1 }.however_cut::<Prometheus>(&lines, u8::MAX);
    assert_eq!(outcome.events.len() + outcome.refused.len(), lines.iter().filter(|&&byte| byte == b'\n').count());
    // Neither a name nor a label may spill into the syntax around it.
    let expected = ["metric's name", "label's name", "two names", "twice", "UTF-8", "the value is \"(", "the years"];
    for (text, reason) in &outcome.refused {
        assert!(expected.iter().any(|words| reason.contains(words)), "{text}: {reason}");
    }
});
