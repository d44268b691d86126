//! Rows and cells as JSON, for passing on.

use deciban_core::batch::{Column, Kind};
use deciban_core::request::{Decoded, Request};
use deciban_core::time::{Time, TimeForm};
use deciban_core::value::{write_json_text, write_number};

use super::decoder::Dialect;
use crate::decode::cell::{Cell, Table};
use crate::decode::columns::TextColumn;

/// Writes the cells of one chunk: as numbers if the pipeline reads them as such, and otherwise as strings.
pub struct JsonWriter<'a> {
    chunk: &'a str,
    dialect: &'a Dialect,
    /// Each column of the input that has been converted to numbers or times, with the result.
    converted: Vec<(usize, Column)>,
}

impl<'a> JsonWriter<'a> {
    /// Fills in the parts of `decoded` that are JSON, once its other columns are there.
    pub fn complete(decoded: &mut Decoded, chunk: &'a str, dialect: &'a Dialect, request: &Request, table: &Table) {
        let fields =
            || (0..).zip(&request.fields).zip(&dialect.columns).filter_map(|(at, column)| Some((at, (*column)?)));
        let converted = fields()
            .filter(|((_, wanted), _)| matches!(wanted.kind, Kind::Number | Kind::Time))
            .map(|((slot, _), column): ((usize, _), _)| (column, decoded.columns[slot].clone()))
            .collect();
        let writer = Self { chunk, dialect, converted };
        for ((slot, _), column) in fields().filter(|((_, wanted), _)| wanted.kind == Kind::Json) {
            let mut texts = TextColumn::default();
            for (row, &cell) in table.slots[slot].iter().enumerate() {
                texts.push(|out| writer.cell(row, column, cell, out));
            }
            decoded.columns[slot] = texts.finish();
        }
        decoded.whole = request.whole.then(|| writer.rows(decoded));
    }

    fn rows(&self, decoded: &Decoded) -> Column {
        let (bytes, syntax) = (self.chunk.as_bytes(), &self.dialect.syntax);
        let (mut texts, mut cells) = (TextColumn::default(), Vec::new());
        for (row, span) in decoded.spans.iter().enumerate() {
            syntax.split(bytes, span.start as usize, &mut cells);
            texts.push(|out| {
                for (column, (label, &cell)) in self.dialect.labels.iter().zip(&cells).enumerate() {
                    let cell = self.dialect.tidy(bytes, cell);
                    if column >= syntax.least_cells && cell.len() == 0 {
                        continue;
                    }
                    out.push(if column == 0 { b'{' } else { b',' });
                    out.extend_from_slice(label);
                    let length = out.len();
                    self.cell(row, column, cell, out);
                    if out.len() == length {
                        out.extend_from_slice(b"null");
                    }
                }
                out.push(b'}');
            });
        }
        texts.finish()
    }

    /// Writes nothing for a missing number or time. One that could not be read stays the text that it was.
    fn cell(&self, row: usize, column: usize, cell: Cell, out: &mut Vec<u8>) {
        let converted = self.converted.iter().find(|(at, values)| *at == column && values.fault(row).is_none());
        match converted.map(|(_, values)| (values.numbers().get(row), values.times().get(row), values.time_form())) {
            Some((Some(number), ..)) if number.is_nan() => {}
            Some((Some(&number), ..)) => write_number(number, out),
            Some((_, Some(&nanos), _)) if Time(nanos) == Time::NONE => {}
            Some((_, Some(&nanos), form @ TimeForm::Number(_))) => form.write(Time(nanos), out),
            _ => write_json_text(&cell.text(self.chunk).unwrap_or_default(), out),
        }
    }
}

/// `name` as the start of a JSON member.
pub fn label(name: &str) -> Vec<u8> {
    let mut label = Vec::new();
    write_json_text(name, &mut label);
    label.push(b':');
    label
}
