//! Writing JSON Lines.

use std::sync::Arc;

use deciban_core::config::About;
use deciban_core::output::{Layout, Rows};
use deciban_core::problem::Problems;
use deciban_runtime::{Component, Encoder, OutputFormat, Setup};
use schemars::JsonSchema;
use serde::Deserialize;

/// Writes one JSON object a line. Dotted names become nested objects.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct JsonLinesConfig {}

/// The `jsonl` output format.
#[derive(Debug)]
pub struct JsonLines;

impl Component for JsonLines {
    const ABOUT: About = About { name: "jsonl", example: "" };
    type Config = JsonLinesConfig;

    fn build(_: JsonLinesConfig, _: &Setup<'_>) -> Result<Self, Problems> {
        Ok(Self)
    }
}

impl OutputFormat for JsonLines {
    fn encoder(&self, _: &[Arc<Layout>], _: bool) -> Box<dyn Encoder> {
        Box::new(Self)
    }
}

impl Encoder for JsonLines {
    fn encode(&self, rows: &Rows, out: &mut Vec<u8>) -> Vec<(usize, String)> {
        for row in rows.iter() {
            row.write_json(out);
            out.push(b'\n');
        }
        Vec::new()
    }
}
