//! Graphite's plain text protocol.

use std::sync::Arc;

use deciban_core::config::About;
use deciban_core::problem::Problems;
use deciban_core::request::Request;
use deciban_core::time::TimeUnit;
use deciban_runtime::{Component, Defaults, InputFormat, Reader, Setup};
use schemars::JsonSchema;
use serde::Deserialize;

use super::decoder::{DEFAULTS, SampleReader};
use super::line::{Line, any_of};
use super::sample::Sample;
use super::{Label, Syntax};
use crate::decode::cell::Cell;

/// Graphite's plain text: `path[;tag=value] value seconds` on each line.
///
/// An event has the fields `path`, `value`, `time`, each tag, and `series`, which is the path with its tags in
/// order. `path[0]`, `path[1]` and so on are the parts between the path's dots. The source's `key` is `series`
/// and its `time` is `time`, unless they are set. A time of -1, or none, means the sample's arrival.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct GraphiteConfig {}

/// The input format `graphite`.
#[derive(Clone, Debug, Default)]
pub struct Graphite;

impl Component for Graphite {
    const ABOUT: About = About { name: "graphite", example: "" };
    type Config = GraphiteConfig;

    fn build(_: GraphiteConfig, _: &Setup<'_>) -> Result<Self, Problems> {
        Ok(Self)
    }
}

impl InputFormat for Graphite {
    fn reader(&self, request: Arc<Request>) -> Arc<dyn Reader> {
        Arc::new(SampleReader::<Self>::new(request))
    }

    fn defaults(&self) -> Defaults {
        DEFAULTS
    }
}

impl Syntax for Graphite {
    const NAME_FIELD: &str = "path";
    const HAS_VALUE: bool = true;
    const UNIT: TimeUnit = TimeUnit::Seconds;

    #[inline(always)]
    fn parse(line: &mut Line<'_>, sample: &mut Sample) -> Result<(), String> {
        let separators = any_of([b' ', b'\t', b';']);
        sample.name = line.until(separators);
        if sample.name.len() == 0 {
            return Err(line.expected("a path"));
        }
        while line.take(b';') {
            let name = line.until(any_of([b' ', b'\t', b';', b'=']));
            if name.len() == 0 || !line.take(b'=') {
                return Err(line.expected("a tag's name and `=`"));
            }
            match line.until(separators) {
                value if value.len() == 0 => return Err(line.expected("a tag's value")),
                value => sample.members.push((name, value)),
            }
        }
        sample.end_series::<Self>(&mut line.text, Some(Cell { end: line.at as u32, ..sample.name }))?;
        sample.value = line.value()?;
        let time = line.word();
        sample.time = if line.text.bytes(time) == b"-1" { Cell::default() } else { time };
        line.finish()
    }

    fn write_series<'a>(name: &[u8], labels: impl Iterator<Item = Label<'a>>, out: &mut Vec<u8>) {
        out.extend_from_slice(name);
        labels.flat_map(|(name, value)| [b";", name, b"=", value]).for_each(|part| out.extend_from_slice(part));
    }
}
