//! Prometheus's remote write 1.0, turned into one line a sample.
//!
//! The journal and `rejected` then hold text that people can read, and that the format `prometheus` judges.

use deciban_core::value::write_number;
use hyper::header::CONTENT_TYPE;
use hyper::{HeaderMap, StatusCode};

use super::body::{BODY_BYTES, too_large};
use super::refusal::Refusal;
use crate::decode::{Label, NAME_LABEL, write_series};

/// The most that a request may grow to, as each of its samples gets a copy of its labels.
const LINES_BYTES: usize = 4 * BODY_BYTES;

/// Refuses all but version 1.0, to which a sender of anything newer can then fall back.
pub(super) fn check_version(headers: &HeaderMap, encoding: &str) -> Result<(), Refusal> {
    let content_type = headers.get(CONTENT_TYPE).map(|it| String::from_utf8_lossy(it.as_bytes())).unwrap_or_default();
    let message = content_type.split(';').find_map(|parameter| parameter.trim().strip_prefix("proto="));
    if message.is_some_and(|message| message.trim_matches('"') != "prometheus.WriteRequest") {
        return Err(Refusal::unsupported("only remote write 1.0 is taken; send `prometheus.WriteRequest`"));
    }
    if matches!(encoding, "" | "snappy") {
        Ok(())
    } else {
        Err(Refusal::unsupported("compress remote write with Snappy"))
    }
}

/// The lines of a request's body.
pub(super) fn unpack(body: &[u8]) -> Result<Vec<u8>, Refusal> {
    let lines = remote_write_lines(&decompress(body)?);
    let lines = lines.ok_or_else(|| Refusal::bad("the body is not a whole protobuf `WriteRequest`"))?;
    if lines.len() > LINES_BYTES {
        let limit = LINES_BYTES >> 20;
        let reason = format!("the samples, each with its labels, are over the limit of {limit} MiB; split them");
        return Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, reason));
    }
    Ok(lines)
}

/// The samples of a protobuf `WriteRequest` in the format `prometheus`, unless it is broken as a whole.
///
/// A series or sample that cannot be read becomes a line that says so. It stops with the line that passes 64 MiB.
pub fn remote_write_lines(request: &[u8]) -> Option<Vec<u8>> {
    let (mut lines, mut series, mut fields) =
        (Vec::with_capacity(request.len() * 5 / 4), Series::default(), Message(request));
    while !fields.0.is_empty() && lines.len() <= LINES_BYTES {
        // Metadata, in field 3, holds only help texts and types.
        match fields.next()? {
            (1, Value::Bytes(message)) if series.read(message).is_some() => series.write(&mut lines),
            (1, _) => lines.extend_from_slice(b"(a series that is not valid protobuf)\n"),
            _ => {}
        }
    }
    Some(lines)
}

fn decompress(body: &[u8]) -> Result<Vec<u8>, Refusal> {
    let broken = |error| Refusal::bad(format!("the body is not one whole Snappy block: {error}"));
    if snap::raw::decompress_len(body).map_err(broken)? > BODY_BYTES {
        return Err(too_large());
    }
    snap::raw::Decoder::new().decompress_vec(body).map_err(broken)
}

/// A `TimeSeries`. Its memory serves one after another.
#[derive(Default)]
struct Series<'a> {
    name: &'a [u8],
    labels: Vec<Label<'a>>,
    /// Each a `Sample`, or what stands where its value would.
    samples: Vec<Result<(f64, i64), &'static str>>,
}

impl<'a> Series<'a> {
    #[inline(always)]
    fn read(&mut self, message: &'a [u8]) -> Option<()> {
        self.name = b"";
        self.labels.clear();
        self.samples.clear();
        let mut fields = Message(message);
        while !fields.0.is_empty() {
            match fields.next()? {
                (1, Value::Bytes(message)) => match label(message)? {
                    (name, value) if name == NAME_LABEL.as_bytes() && self.name.is_empty() => self.name = value,
                    label => self.labels.push(label),
                },
                (2, Value::Bytes(message)) => self.samples.push(sample(message).ok_or("(invalid-protobuf)")),
                (4, _) => self.samples.push(Err("(native-histogram)")),
                (1 | 2, _) => return None,
                _ => {}
            }
        }
        Some(())
    }

    /// Stops once `out` is past the limit.
    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        let mut written = None;
        for sample in &self.samples {
            let start = out.len();
            match written.clone() {
                _ if start > LINES_BYTES => return,
                Some(series) => out.extend_from_within(series),
                None => write_series(self.name, self.labels.iter().copied(), out),
            }
            written = Some(start..out.len());
            out.push(b' ');
            match *sample {
                Ok((value, time)) => write_sample(value, time, out),
                Err(flaw) => out.extend_from_slice(flaw.as_bytes()),
            }
            out.push(b'\n');
        }
    }
}

#[inline(always)]
fn write_sample(value: f64, time: i64, out: &mut Vec<u8>) {
    match value {
        f64::INFINITY => out.extend_from_slice(b"+Inf"),
        f64::NEG_INFINITY => out.extend_from_slice(b"-Inf"),
        _ if value.is_nan() => out.extend_from_slice(b"NaN"),
        _ => write_number(value, out),
    }
    out.push(b' ');
    out.extend_from_slice(itoa::Buffer::new().format(time).as_bytes());
}

#[inline(always)]
fn label(message: &[u8]) -> Option<Label<'_>> {
    let (mut fields, mut label) = (Message(message), Label::default());
    while !fields.0.is_empty() {
        match fields.next()? {
            (1, Value::Bytes(name)) => label.0 = name,
            (2, Value::Bytes(value)) => label.1 = value,
            (1 | 2, _) => return None,
            _ => {}
        }
    }
    Some(label)
}

/// A value and its time. Protobuf leaves out a field that is zero.
#[inline(always)]
fn sample(message: &[u8]) -> Option<(f64, i64)> {
    let (mut fields, mut sample) = (Message(message), (0.0, 0));
    while !fields.0.is_empty() {
        match fields.next()? {
            (1, Value::Double(value)) => sample.0 = value,
            (2, Value::Integer(time)) => sample.1 = time as i64,
            (1 | 2, _) => return None,
            _ => {}
        }
    }
    Some(sample)
}

/// What is left of a protobuf message. A generated reader would allocate for each label, and refuse a whole
/// request for one bad series.
struct Message<'a>(&'a [u8]);

enum Value<'a> {
    Integer(u64),
    Double(f64),
    Bytes(&'a [u8]),
    Single,
}

impl<'a> Message<'a> {
    /// Takes a field's number and value, unless the message is broken.
    #[inline(always)]
    fn next(&mut self) -> Option<(u64, Value<'a>)> {
        let key = self.varint()?;
        let value = match key & 7 {
            2 => {
                let length = self.varint()?.try_into().ok()?;
                Value::Bytes(self.0.split_off(..length)?)
            }
            0 => Value::Integer(self.varint()?),
            1 => Value::Double(f64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?)),
            5 => self.0.split_off(..4).map(|_| Value::Single)?,
            _ => return None,
        };
        (key >> 3 > 0).then_some((key >> 3, value))
    }

    #[inline(always)]
    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for group in 0..10 {
            let byte = *self.0.split_off_first()?;
            value |= u64::from(byte & 0x7f) << (7 * group);
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}
