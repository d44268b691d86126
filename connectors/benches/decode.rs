//! Times decoding alone, on one thread: `cargo bench --bench decode -- FILE FIELD:KIND...`
//!
//! The kinds are `number`, `text`, `time` and `json`. The word `whole` asks for whole events too.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use deciban_connectors::decode::{Csv, JsonLines};
use deciban_core::batch::Kind;
use deciban_core::request::{Request, Wanted};
use deciban_runtime::{Cut, Ending, InputFormat, Reader};

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let Some((path, fields)) = arguments.split_first() else {
        return eprintln!("usage: cargo bench --bench decode -- FILE FIELD:KIND...");
    };
    let request = Arc::new(Request {
        fields: fields.iter().filter_map(|field| field.split_once(':')).map(wanted).collect(),
        whole: fields.iter().any(|field| field == "whole"),
        ..Request::default()
    });
    let reader =
        if path.ends_with(".csv") { Csv::default().reader(request) } else { JsonLines::default().reader(request) };
    let bytes = std::fs::read(path).expect("the file can be read");

    let in_bulk = median_nanos(&reader, bytes.chunks(256 << 10));
    let singly = median_nanos(&reader, bytes.split_inclusive(|&byte| byte == b'\n').take(20_000));
    println!("{in_bulk:.1} ns an event in chunks of 256 KiB, {singly:.0} ns a line at a time");
}

fn wanted((field, kind): (&str, &str)) -> Wanted {
    let kinds = [("number", Kind::Number), ("text", Kind::Text), ("time", Kind::Time), ("json", Kind::Json)];
    Wanted { field: field.into(), kind: kinds.iter().find(|(name, _)| *name == kind).expect("a known kind").1 }
}

/// The time to frame and decode an event, in the median piece.
fn median_nanos<'a>(reader: &Arc<dyn Reader>, pieces: impl Iterator<Item = &'a [u8]>) -> f64 {
    let (mut framer, mut held, mut timings) = (
        reader.clone().framer(false, &[]).expect("a new stream needs no dialect"),
        Vec::new(),
        Vec::<(Duration, usize)>::new(),
    );
    for piece in pieces {
        held.extend_from_slice(piece);
        while !held.is_empty() {
            let start = Instant::now();
            let length = match framer.cut(&held, Ending::Open).expect("the stream can be read") {
                Cut::Wait => break,
                Cut::Skip(length) | Cut::Refuse(length, _) => length,
                Cut::Records(length, decoder) => {
                    let events = black_box(decoder.decode(&held[..length])).spans.len();
                    timings.push((start.elapsed(), events));
                    length
                }
            };
            held.drain(..length);
        }
    }
    let mut nanos: Vec<_> = timings.iter().map(|(time, events)| time.as_nanos() as f64 / *events as f64).collect();
    nanos.sort_by(f64::total_cmp);
    nanos[nanos.len() / 2]
}
