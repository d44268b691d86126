//! InfluxDB's line protocol.

use std::sync::Arc;

use deciban_core::config::About;
use deciban_core::problem::{Problems, quote};
use deciban_core::request::Request;
use deciban_core::time::TimeUnit;
use deciban_runtime::{Component, Defaults, InputFormat, Reader, Setup};
use schemars::JsonSchema;
use serde::Deserialize;

use super::decoder::{DEFAULTS, SampleReader};
use super::line::{Line, any_of, write_escaped};
use super::sample::Sample;
use super::{Label, Syntax};
use crate::decode::cell::{Cell, Form};

const MEASUREMENT_ESCAPES: &[(u8, u8)] = &[(b',', b','), (b' ', b' '), (b'\\', b'\\')];
const NAME_ESCAPES: &[(u8, u8)] = &[(b',', b','), (b' ', b' '), (b'=', b'='), (b'\\', b'\\')];
const STRING_ESCAPES: &[(u8, u8)] = &[(b'"', b'"'), (b'\\', b'\\')];

/// InfluxDB's line protocol: `measurement[,tag=value] field=value[,field=value] [time]` on each line.
///
/// Each line is one event, with the fields `measurement`, `time`, each tag and field, and `series`, which is the
/// measurement with its tags in order. The source's `key` is `series` and its `time` is `time`, unless they are
/// set. Times count nanoseconds, unless a request's `precision` or the source's `time_unit` says otherwise; a
/// line without one has the time of its arrival.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct InfluxConfig {}

/// The input format `influx`.
#[derive(Clone, Debug, Default)]
pub struct Influx;

impl Component for Influx {
    const ABOUT: About = About { name: "influx", example: "" };
    type Config = InfluxConfig;

    fn build(_: InfluxConfig, _: &Setup<'_>) -> Result<Self, Problems> {
        Ok(Self)
    }
}

impl InputFormat for Influx {
    fn reader(&self, request: Arc<Request>) -> Arc<dyn Reader> {
        Arc::new(SampleReader::<Self>::new(request))
    }

    fn defaults(&self) -> Defaults {
        DEFAULTS
    }
}

impl Syntax for Influx {
    const NAME_FIELD: &str = "measurement";
    const HAS_VALUE: bool = false;
    const UNIT: TimeUnit = TimeUnit::Nanoseconds;
    const HAS_FRACTIONS: bool = false;

    #[inline(always)]
    fn parse(line: &mut Line<'_>, sample: &mut Sample) -> Result<(), String> {
        let start = line.at;
        sample.name = line.escaped_until(any_of([b',', b' ']), MEASUREMENT_ESCAPES);
        if sample.name.len() == 0 {
            return Err(line.expected("a measurement"));
        }
        while line.take(b',') {
            match (key(line, "a tag, as `name=value`,")?, name(line)) {
                (_, value) if value.len() == 0 => return Err(line.expected("a tag's value")),
                tag => sample.members.push(tag),
            }
        }
        sample.end_series::<Self>(&mut line.text, Some(Cell::new(start, line.at, Form::Quoted)))?;
        if !line.take_blanks() {
            return Err(line.expected("a space and a field"));
        }
        loop {
            let name = key(line, "a field, as `name=value`,")?;
            sample.members.push((name, field_value(line, name)?));
            if !line.take(b',') {
                break;
            }
        }
        if !line.take_blanks() {
            line.finish()?;
        }
        sample.time = line.word();
        line.finish()
    }

    fn write_series<'a>(name: &[u8], labels: impl Iterator<Item = Label<'a>>, out: &mut Vec<u8>) {
        write_escaped(name, MEASUREMENT_ESCAPES, out);
        for (sign, text) in labels.flat_map(|(name, value)| [(b',', name), (b'=', value)]) {
            out.push(sign);
            write_escaped(text, NAME_ESCAPES, out);
        }
    }
}

#[inline(always)]
fn name(line: &mut Line<'_>) -> Cell {
    line.escaped_until(any_of([b',', b' ', b'=']), NAME_ESCAPES)
}

/// Takes a name and its `=`, which begin `what`.
#[inline(always)]
fn key(line: &mut Line<'_>, what: &str) -> Result<Cell, String> {
    let (start, name) = (line.at, name(line));
    if name.len() > 0 && line.take(b'=') {
        return Ok(name);
    }
    line.at = start;
    Err(line.expected(what))
}

#[inline(always)]
fn field_value(line: &mut Line<'_>, name: Cell) -> Result<Cell, String> {
    if line.take(b'"') {
        return line.quoted(STRING_ESCAPES);
    }
    let (cell, is_plain) = line.numeral([b',', b' ', b'\t']);
    let digits = Cell { end: cell.end - 1, ..cell };
    let truth = match line.text.bytes(cell) {
        _ if is_plain => return Ok(cell),
        [whole @ .., b'i']
            if fits(whole.strip_prefix(b"-").unwrap_or(whole), || line.text.str(digits).parse::<i64>()) =>
        {
            return Ok(digits);
        }
        [whole @ .., b'u'] if fits(whole, || line.text.str(digits).parse::<u64>()) => return Ok(digits),
        b"t" | b"T" | b"true" | b"True" | b"TRUE" => "true",
        b"f" | b"F" | b"false" | b"False" | b"FALSE" => "false",
        other if fast_float2::parse(other).is_ok_and(f64::is_finite) => return Ok(cell),
        _ => return Err(bad_field(line.text.str(name), line.text.str(cell))),
    };
    Ok(line.text.add(Form::Bare, |out| out.extend_from_slice(truth.as_bytes())))
}

/// Whether `digits` are digits alone, and are either too few to pass 64 bits or taken by `parse`.
#[inline(always)]
fn fits<T, E>(digits: &[u8], parse: impl FnOnce() -> Result<T, E>) -> bool {
    digits.iter().all(u8::is_ascii_digit) && ((1..19).contains(&digits.len()) || parse().is_ok())
}

#[cold]
fn bad_field(name: &str, value: &str) -> String {
    let (name, value) = (quote(name), quote(value));
    format!("the field {name} is {value}, which is no finite number, 64-bit integer, boolean or quoted string")
}
