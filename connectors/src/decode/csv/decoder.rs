//! From a chunk of rows to columns.

use std::borrow::Cow;
use std::sync::Arc;

use deciban_core::batch::{Column, Kind};
use deciban_core::limits::RECORD_BYTES;
use deciban_core::request::Decoded;
use deciban_runtime::Decoder;
use memchr::memchr;

use super::CsvReader;
use super::record::Syntax;
use super::whole::JsonWriter;
use crate::decode::cell::{Cell, Form, Table};
use crate::decode::chunk::{BOM, check, line, range, text_of};
use crate::decode::columns::Converter;
use crate::decode::number::Notation;
use crate::decode::scan::Positions;

/// What the start of a stream has settled.
pub struct Dialect {
    pub syntax: Syntax,
    /// Whether spaces around a cell are layout, not text.
    pub is_padded: bool,
    /// The header as it was written, to know it again where files were joined.
    pub header: Option<Vec<u8>>,
    pub names: Vec<String>,
    /// The column of each wanted field.
    pub columns: Vec<Option<usize>>,
}

impl Dialect {
    /// Whether `line` is blank, but for delimiters, or repeats the header.
    #[inline(always)]
    fn is_filler(&self, line: &[u8]) -> bool {
        line.iter().all(|&byte| byte == self.syntax.delimiter || byte == b' ' || byte == b'\t')
            || self.header.as_ref().is_some_and(|header| {
                let line = line.strip_prefix(BOM.as_bytes()).unwrap_or(line);
                line.first() == header.first() && line == header
            })
    }

    /// `cell` without any padding, and null if it is empty.
    #[inline(always)]
    pub fn tidy(&self, bytes: &[u8], mut cell: Cell) -> Cell {
        if self.is_padded {
            let text = &bytes[cell.start as usize..cell.end as usize];
            cell.start = cell.end - text.trim_ascii_start().len() as u32;
            cell.end = cell.start + text.trim_ascii().len() as u32;
        }
        if cell.start == cell.end {
            cell.form = Form::Null;
        }
        cell
    }
}

/// Decodes one stream.
#[derive(Clone)]
pub struct CsvDecoder {
    pub reader: Arc<CsvReader>,
    pub dialect: Arc<Dialect>,
    pub notation: Notation,
}

#[derive(Default)]
pub struct Workspace {
    line_ends: Positions,
    delimiters: Positions,
    cells: Vec<Cell>,
    table: Table,
}

impl CsvDecoder {
    /// Finds the rows, and puts each wanted field's cell in the slot of its index.
    fn locate(&self, bytes: &[u8], is_utf8: bool, work: &mut Workspace) -> Decoded {
        let Workspace { line_ends, delimiters, cells, table } = work;
        let dialect = &*self.dialect;
        let line_ends = line_ends.find::<2>(bytes, b'\n');
        let mut delimiters = delimiters.find::<8>(bytes, dialect.syntax.delimiter);
        let inner = dialect.syntax.most_cells - 1;
        let next_quote = |at: usize| memchr(b'"', &bytes[at..]).map_or(u32::MAX, |length| (at + length) as u32);

        table.reset(0, dialect.columns.len());
        let mut decoded = Decoded { spans: Vec::with_capacity(line_ends.len()), ..Decoded::default() };
        let (mut start, mut plain_until) = (0, if is_utf8 { next_quote(0) } else { 0 });
        for &end in line_ends {
            if end < start {
                continue;
            }
            let span = line(bytes, start, end);
            if let Some((own, rest @ [following, ..])) = delimiters.split_at_checked(inner)
                && own.last().is_none_or(|&last| last < end)
                && *following >= end
                && end < plain_until
                && range(span).len() <= RECORD_BYTES
                && !dialect.is_filler(&bytes[range(span)])
            {
                for (cell, column) in table.push_row().iter_mut().zip(&dialect.columns) {
                    let Some(column) = *column else { continue };
                    let start = own.get(column.wrapping_sub(1)).map_or(start, |before| before + 1);
                    let end = own.get(column).copied().unwrap_or(span.end);
                    *cell = dialect.tidy(bytes, Cell { start, end, form: Form::Bare });
                }
                decoded.spans.push(span);
                (start, delimiters) = (end + 1, rest);
            } else if (start as usize) < bytes.len() {
                start = self.locate_carefully(bytes, start as usize, cells, table, &mut decoded) as u32;
                delimiters = &delimiters[delimiters.iter().take_while(|&&at| at < start).count()..];
                if is_utf8 && plain_until < start {
                    plain_until = next_quote(start as usize);
                }
            }
        }
        decoded
    }

    /// Adds, refuses or skips the record at `start`, and gives the start of the next.
    #[inline(never)]
    fn locate_carefully(
        &self,
        bytes: &[u8],
        start: usize,
        cells: &mut Vec<Cell>,
        table: &mut Table,
        decoded: &mut Decoded,
    ) -> usize {
        let dialect = &*self.dialect;
        let record = dialect.syntax.split(bytes, start, cells);
        let line = &bytes[range(record.span)];
        let reason = match check(line) {
            Err(reason) => reason,
            Ok(()) if dialect.is_filler(line) => return record.next,
            Ok(()) if record.has_stray_quote => "a quote opens a cell that no quote properly closes; \
                put the whole cell in quotes, and double each quote inside it"
                .into(),
            Ok(()) if !dialect.syntax.fits(bytes, cells) => wrong_width(cells.len(), &dialect.syntax),
            Ok(()) => {
                for (cell, column) in table.push_row().iter_mut().zip(&dialect.columns) {
                    let found = column.and_then(|column| cells.get(column));
                    *cell = found.map_or_else(Cell::default, |&found| dialect.tidy(bytes, found));
                }
                decoded.spans.push(record.span);
                return record.next;
            }
        };
        decoded.refused.push((record.span, reason));
        record.next
    }
}

fn wrong_width(cells: usize, syntax: &Syntax) -> String {
    let (expected, remedy) = if cells > syntax.most_cells {
        (syntax.most_cells, format!("; a cell that holds {:?} needs quotes", char::from(syntax.delimiter)))
    } else {
        (syntax.least_cells, String::new())
    };
    format!("the row has {cells} cell{} instead of {expected}{remedy}", if cells == 1 { "" } else { "s" })
}

impl Decoder for CsvDecoder {
    fn decode(&self, bytes: &[u8]) -> Decoded {
        let (request, chunk) = (&*self.reader.request, text_of(bytes));
        self.reader.workspaces.lend(|work| {
            let mut decoded = self.locate(bytes, matches!(chunk, Cow::Borrowed(_)), work);
            decoded.present = self.dialect.columns.iter().map(Option::is_some).collect();
            for (slot, wanted) in request.fields.iter().enumerate() {
                let converter = Converter::new(&chunk, &wanted.field, self.notation);
                decoded.columns.push(match wanted.kind {
                    Kind::Json => Column::nulls(Kind::Json, decoded.spans.len()),
                    kind => converter.convert(kind, work.table.column(slot), &request.time, |_, _| ()),
                });
            }
            if request.whole || request.fields.iter().any(|wanted| wanted.kind == Kind::Json) {
                JsonWriter::complete(&mut decoded, &chunk, &self.dialect, request, &work.table);
            }
            decoded
        })
    }

    fn field_names(&self, _record: &[u8]) -> Vec<String> {
        self.dialect.names.clone()
    }
}
