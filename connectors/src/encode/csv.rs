//! Writing CSV.

use std::sync::Arc;

use deciban_core::config::About;
use deciban_core::output::{Cell, Layout, Row, Rows};
use deciban_core::problem::Problems;
use deciban_runtime::{Component, Encoder, OutputFormat, Setup};
use schemars::JsonSchema;
use serde::Deserialize;

use super::flat::Flattener;

/// Writes a header and then one row a record.
///
/// The columns are the first event's fields, nested ones dotted, and then those that operators add.
/// A later event with any other field is rejected; `select` on the sink fixes the columns instead.
/// Text that a spreadsheet would run as a formula gets a `'` in front.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct CsvConfig {
    /// The character between cells, such as `";"`, `"|"` or `"\t"` (also `"tab"`). Default: `","`.
    pub delimiter: Option<String>,
}

/// The `csv` output format.
#[derive(Clone, Copy, Debug)]
pub struct Csv {
    delimiter: u8,
}

impl Component for Csv {
    const ABOUT: About = About { name: "csv", example: "delimiter = \";\"" };
    type Config = CsvConfig;

    fn build(config: CsvConfig, _: &Setup<'_>) -> Result<Self, Problems> {
        match config.delimiter.as_deref().unwrap_or(",").as_bytes() {
            b"tab" | b"\\t" => Ok(Self { delimiter: b'\t' }),
            &[delimiter] if !delimiter.is_ascii_alphanumeric() && !b"\"'\r\n.:+-=@".contains(&delimiter) => {
                Ok(Self { delimiter })
            }
            _ => Err(Problems::of(
                "delimiter",
                r#"expected one character that is no part of a number, time or formula, such as ";", "|" or "\t""#,
            )),
        }
    }
}

impl OutputFormat for Csv {
    fn encoder(&self, layouts: &[Arc<Layout>], _: bool) -> Box<dyn Encoder> {
        Box::new(CsvEncoder { csv: *self, flattener: Flattener::new(layouts) })
    }
}

struct CsvEncoder {
    csv: Csv,
    flattener: Flattener,
}

impl Encoder for CsvEncoder {
    fn begin(&self, first: Option<Row<'_>>) -> Vec<u8> {
        let names: Vec<_> = self.flattener.names(first).iter().map(|name| Some(Cell::Text(name))).collect();
        let mut header = Vec::new();
        self.csv.write_row(&names, &mut header);
        header
    }

    fn encode(&self, rows: &Rows, out: &mut Vec<u8>) -> Vec<(usize, String)> {
        self.flattener.flatten(rows, |cells| self.csv.write_row(cells, out))
    }
}

impl Csv {
    fn write_row(self, cells: &[Option<Cell<'_>>], out: &mut Vec<u8>) {
        let start = out.len();
        for cell in cells {
            self.write_cell(cell.unwrap_or(Cell::Null), out);
            out.push(self.delimiter);
        }
        if out.len() > start {
            out.pop();
            // Readers skip a blank line, so a lone empty cell needs its quotes.
            out.extend_from_slice(if out.len() == start { b"\"\"\n" } else { b"\n" });
        }
    }

    #[inline]
    fn write_cell(self, cell: Cell<'_>, out: &mut Vec<u8>) {
        let start = out.len();
        cell.write_text(out);
        let is_text = match cell {
            Cell::Text(_) => true,
            Cell::Json(json) => json.starts_with(['"', '[', '{']),
            _ => false,
        };
        if !is_text {
            return;
        }
        if is_formula(&out[start..]) {
            out.insert(start, b'\'');
        }
        if out[start..].iter().any(|&byte| byte == self.delimiter || matches!(byte, b'"' | b'\r' | b'\n')) {
            quote_from(start, out);
        }
    }
}

/// Puts the end of `out` in quotes, doubling those within it.
fn quote_from(start: usize, out: &mut Vec<u8>) {
    let end = out.len();
    out.push(b'"');
    for index in start..end {
        if out[index] == b'"' {
            out.push(b'"');
        }
        out.push(out[index]);
    }
    out.push(b'"');
    out.drain(start..end);
}

#[inline]
fn is_formula(text: &[u8]) -> bool {
    let blanks = text.iter().take_while(|byte| matches!(byte, b' ' | b'\n')).count();
    match &text[blanks..] {
        b"-" => false,
        [b'+' | b'-', digits @ ..] => !is_unsigned_number(digits),
        [first, ..] => matches!(first, b'=' | b'@' | b'\t' | b'\r'),
        [] => false,
    }
}

/// Whether `text` is digits, with at most a decimal point or comma and an exponent.
fn is_unsigned_number(text: &[u8]) -> bool {
    let is_digits = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_digit);
    match memchr::memchr(b',', text) {
        Some(comma) => is_digits(&text[..comma]) && is_digits(&text[comma + 1..]),
        None => matches!(text, [b'0'..=b'9' | b'.', ..]) && fast_float2::parse::<f64, _>(text).is_ok(),
    }
}
