//! Prometheus's notation of a sample, which is also what remote write becomes.

use std::sync::Arc;

use deciban_core::config::About;
use deciban_core::problem::Problems;
use deciban_core::request::Request;
use deciban_core::time::TimeUnit;
use deciban_runtime::{Component, Defaults, InputFormat, Reader, Setup};
use schemars::JsonSchema;
use serde::Deserialize;
use wide::u8x16;

use super::decoder::{DEFAULTS, SampleReader};
use super::line::{Line, Text, write_escaped};
use super::sample::Sample;
use super::{Label, Syntax};
use crate::decode::cell::{Cell, Form};
use crate::decode::scan::equal;

/// The label that holds a metric's name.
pub const NAME_LABEL: &str = "__name__";

const ESCAPES: &[(u8, u8)] = &[(b'"', b'"'), (b'\\', b'\\'), (b'n', b'\n')];

/// Prometheus: remote write 1.0 on an `http` source, or `name{label="text"} value [milliseconds]` on each line.
///
/// An event has the fields `__name__`, `value`, `time`, each label, and `series`, which is the name with its
/// labels in order. The source's `key` is `series` and its `time` is `time`, unless they are set. NaN, and so
/// the marker that ends a series, is a missing value.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct PrometheusConfig {}

/// The input format `prometheus`.
#[derive(Clone, Debug, Default)]
pub struct Prometheus;

impl Component for Prometheus {
    const ABOUT: About = About { name: "prometheus", example: "" };
    type Config = PrometheusConfig;

    fn build(_: PrometheusConfig, _: &Setup<'_>) -> Result<Self, Problems> {
        Ok(Self)
    }
}

impl InputFormat for Prometheus {
    fn reader(&self, request: Arc<Request>) -> Arc<dyn Reader> {
        Arc::new(SampleReader::<Self>::new(request))
    }

    fn defaults(&self) -> Defaults {
        DEFAULTS
    }
}

impl Syntax for Prometheus {
    const NAME_FIELD: &str = NAME_LABEL;
    const HAS_VALUE: bool = true;
    const UNIT: TimeUnit = TimeUnit::Milliseconds;

    #[inline(always)]
    fn parse(line: &mut Line<'_>, sample: &mut Sample) -> Result<(), String> {
        series(line, sample)?;
        sample.value = line.value()?;
        line.take_blanks();
        sample.time = if line.peek() == Some(b'#') { Cell::default() } else { line.word() };
        // What follows `#` is an exemplar.
        if line.take(b'#') { Ok(()) } else { line.finish() }
    }

    fn write_series<'a>(name: &[u8], labels: impl Iterator<Item = Label<'a>>, out: &mut Vec<u8>) {
        write_series(name, labels, out);
    }
}

/// The labels of a series in Prometheus's notation, such as `up{job="web"}`: `__name__`, then the others in order.
pub fn labels_of(text: &str) -> Option<Vec<(String, String)>> {
    let mut line = Line { text: Text { chunk: text.as_bytes(), added: &mut Vec::new() }, at: 0, end: text.len() };
    let mut sample = Sample::default();
    series(&mut line, &mut sample).and_then(|()| line.finish()).ok()?;
    let others = sample.members.iter().map(|&(name, value)| (line.text.str(name), line.text.str(value)));
    let labels = [(NAME_LABEL, line.text.str(sample.name))].into_iter().chain(others);
    Some(labels.map(|(name, value)| (name.into(), value.into())).collect())
}

#[inline(always)]
fn series(line: &mut Line<'_>, sample: &mut Sample) -> Result<(), String> {
    let start = line.at;
    sample.name = plain_name(line);
    // Blanks, needless quotes, empty labels and the like all make the text longer than this.
    let mut tidy_length = sample.name.len();
    let after_name = line.at;
    line.take_blanks();
    if line.take(b'{') {
        labels(line, sample)?;
        let pairs = sample.members.iter().map(|(name, value)| name.len() + value.len() + r#"="","#.len());
        tidy_length += pairs.sum::<usize>() + usize::from(!sample.members.is_empty());
    } else {
        line.at = after_name;
    }
    if sample.name.len() == 0 {
        line.at = start;
        return Err(line.expected("a metric's name"));
    }
    let written = Cell::new(start, line.at, Form::Quoted);
    sample.end_series::<Prometheus>(&mut line.text, (written.len() == tidy_length).then_some(written))
}

/// Takes all that follows `{`, which may include the metric's name.
#[inline(always)]
fn labels(line: &mut Line<'_>, sample: &mut Sample) -> Result<(), String> {
    loop {
        line.take_blanks();
        if line.take(b'}') {
            return Ok(());
        }
        let is_quoted = line.take(b'"');
        let name = if is_quoted { line.quoted(ESCAPES)? } else { plain_name(line) };
        line.take_blanks();
        let (is_metric, value) = match line.take(b'=') {
            true if name.len() > 0 => {
                (name.len() == NAME_LABEL.len() && line.text.bytes(name) == NAME_LABEL.as_bytes(), label_value(line)?)
            }
            false if is_quoted => (true, name),
            _ => return Err(line.expected("a label's name and `=`")),
        };
        match is_metric {
            true if sample.name.len() > 0 => return Err("the metric has two names".into()),
            true => sample.name = value,
            // To Prometheus, an empty label is none.
            false if value.len() == 0 => {}
            false => sample.members.push((name, value)),
        }
        line.take_blanks();
        if !line.take(b',') && line.peek() != Some(b'}') {
            return Err(line.expected("`,` or `}`"));
        }
    }
}

#[inline(always)]
fn label_value(line: &mut Line<'_>) -> Result<Cell, String> {
    line.take_blanks();
    if line.take(b'"') { line.quoted(ESCAPES) } else { Err(line.expected("a label's value in double quotes")) }
}

/// Takes a name that needs no quotes, which may be empty.
#[inline(always)]
fn plain_name(line: &mut Line<'_>) -> Cell {
    if line.peek().is_some_and(|first| first.is_ascii_digit()) { Cell::default() } else { line.until(not_in_names) }
}

/// A bit for each lane that holds no ASCII letter, digit, colon or underscore.
#[inline(always)]
fn not_in_names(lanes: u8x16) -> u32 {
    let within = |lanes: u8x16, first: u8, last: u8| lanes.simd_eq(lanes.max(first.into()).min(last.into()));
    let allowed = within(lanes | u8x16::splat(0x20), b'a', b'z') | within(lanes, b'0', b':') | equal(lanes, b'_');
    (!allowed).to_bitmask()
}

/// Writes a series with its labels in the order given. It is one line, whatever bytes they hold.
#[inline(always)]
pub fn write_series<'a>(name: &[u8], labels: impl Iterator<Item = Label<'a>>, out: &mut Vec<u8>) {
    let mut is_open = !is_plain_name(name);
    if is_open {
        out.push(b'{');
    }
    write_name(name, out);
    for (name, value) in labels {
        out.push(if std::mem::replace(&mut is_open, true) { b',' } else { b'{' });
        write_name(name, out);
        out.push(b'=');
        write_quoted(value, out);
    }
    if is_open {
        out.push(b'}');
    }
}

const NEEDS_QUOTES: u8 = 1;
const NEEDS_ESCAPE: u8 = 2;

/// What any byte of `text` needs. Looking at all of them costs less than a branch for each.
#[inline(always)]
fn needs(text: &[u8]) -> u8 {
    const NEEDS: [u8; 256] = {
        let (mut needs, mut byte) = ([0; 256], 0);
        while byte < 256 {
            needs[byte] = match byte as u8 {
                b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b':' | b'_' => 0,
                b'"' | b'\\' | b'\n' => NEEDS_QUOTES | NEEDS_ESCAPE,
                _ => NEEDS_QUOTES,
            };
            byte += 1;
        }
        needs
    };
    text.iter().fold(0, |needs, &byte| needs | NEEDS[usize::from(byte)])
}

#[inline(always)]
fn is_plain_name(name: &[u8]) -> bool {
    name.first().is_some_and(|first| !first.is_ascii_digit()) && needs(name) == 0
}

#[inline(always)]
fn write_name(name: &[u8], out: &mut Vec<u8>) {
    if is_plain_name(name) { out.extend_from_slice(name) } else { write_quoted(name, out) }
}

#[inline(always)]
fn write_quoted(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    if needs(text) & NEEDS_ESCAPE != 0 {
        write_escaped(text, ESCAPES, out);
    } else {
        out.extend_from_slice(text);
    }
    out.push(b'"');
}
