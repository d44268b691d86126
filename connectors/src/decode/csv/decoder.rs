//! From a chunk of rows to columns.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use deciban_core::batch::{Column, Kind, Span};
use deciban_core::limits::RECORD_BYTES;
use deciban_core::request::Decoded;
use deciban_runtime::Decoder;
use memchr::memchr;
use wide::u8x16;

use super::CsvReader;
use super::record::Syntax;
use super::whole::JsonWriter;
use crate::decode::cell::{Cell, Form, Table};
use crate::decode::chunk::{BOM, check, line, range, text_of};
use crate::decode::columns::Converter;
use crate::decode::number::Notation;
use crate::decode::scan::{Positions, equal};

/// What the start of a stream has settled.
pub struct Dialect {
    pub syntax: Syntax,
    /// Whether spaces around a cell are layout, not text.
    pub is_padded: bool,
    /// The header as it was written, to know it again where files were joined.
    pub header: Option<Vec<u8>>,
    pub names: Vec<String>,
    /// Each name as the start of a JSON member.
    pub labels: Vec<Vec<u8>>,
    /// The column of each wanted field.
    pub columns: Vec<Option<usize>>,
}

impl Dialect {
    /// The number of delimiters in a plain row.
    fn gaps(&self) -> usize {
        self.syntax.most_cells - 1
    }

    /// Whether `line` is blank, but for delimiters, or repeats the header.
    fn is_filler(&self, line: &[u8]) -> bool {
        line.iter().all(|&byte| byte == self.syntax.delimiter || byte == b' ' || byte == b'\t')
            || self.header.as_deref() == Some(line.strip_prefix(BOM.as_bytes()).unwrap_or(line))
    }

    /// Adds the rows that `unquoted` starts with, up to the first that is not simply as wide as the header.
    #[inline(never)]
    fn add_plain_rows(
        &self,
        bytes: &[u8],
        unquoted: Range<u32>,
        line_ends: &[u32],
        mut delimiters: &[u32],
        spans: &mut Vec<Span>,
    ) {
        let (gaps, mut start) = (self.gaps(), unquoted.start);
        let header_start = self.header.as_ref().and_then(|header| header.first()).copied().unwrap_or(b' ');
        let filler_starts = [self.syntax.delimiter, header_start, BOM.as_bytes()[0], b' ', b'\t', b'\r', b'\n'];
        let filler_starts = u8x16::from_array(std::array::from_fn(|lane| filler_starts[lane % filler_starts.len()]));
        for &end in line_ends {
            let span = line(bytes, start, end);
            let (Some(&following), Some(&first)) = (delimiters.get(gaps), bytes.get(start as usize)) else { return };
            let is_as_wide = following >= end && (gaps == 0 || delimiters[gaps - 1] < end);
            if !is_as_wide || end >= unquoted.end || span.end - start > RECORD_BYTES as u32 {
                return;
            }
            if equal(filler_starts, first).any() && self.is_filler(&bytes[range(span)]) {
                return;
            }
            spans.push(span);
            (start, delimiters) = (end + 1, &delimiters[gaps..]);
        }
    }

    /// Adds the cell in `column` of each of the plain `rows`.
    #[inline(never)]
    fn add_plain_cells(
        &self,
        bytes: &[u8],
        rows: &[Span],
        delimiters: &[u32],
        column: Option<usize>,
        cells: &mut Vec<Cell>,
    ) {
        let cell = |start, end| self.tidy(bytes, Cell { start, end, form: Form::Bare });
        let own = delimiters.chunks_exact(self.gaps().max(1)).zip(rows);
        match column {
            None => cells.resize(cells.len() + rows.len(), Cell::default()),
            Some(0) if self.gaps() == 0 => cells.extend(rows.iter().map(|row| cell(row.start, row.end))),
            Some(0) => cells.extend(own.map(|(gaps, row)| cell(row.start, gaps[0]))),
            Some(at) if at == self.gaps() => cells.extend(own.map(|(gaps, row)| cell(gaps[at - 1] + 1, row.end))),
            Some(at) => cells.extend(own.map(|(gaps, _)| cell(gaps[at - 1] + 1, gaps[at]))),
        }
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
        let mut line_ends = line_ends.find::<2>(bytes, b'\n');
        let mut delimiters = delimiters.find::<8>(bytes, dialect.syntax.delimiter);
        let next_quote = |at: usize| memchr(b'"', &bytes[at..]).map_or(u32::MAX, |length| (at + length) as u32);

        table.reset(0, dialect.columns.len());
        let mut decoded = Decoded { spans: Vec::with_capacity(line_ends.len()), ..Decoded::default() };
        let (mut start, mut plain_until) = (0, if is_utf8 { next_quote(0) } else { 0 });
        while (start as usize) < bytes.len() {
            let first = decoded.spans.len();
            dialect.add_plain_rows(bytes, start..plain_until, line_ends, delimiters, &mut decoded.spans);
            let rows = &decoded.spans[first..];
            if let Some(last) = rows.len().checked_sub(1) {
                for (cells, &column) in table.slots.iter_mut().zip(&dialect.columns) {
                    dialect.add_plain_cells(bytes, rows, delimiters, column, cells);
                }
                start = line_ends[last] + 1;
                (line_ends, delimiters) = (&line_ends[rows.len()..], &delimiters[rows.len() * dialect.gaps()..]);
            } else {
                start = self.locate_carefully(bytes, start as usize, cells, table, &mut decoded) as u32;
                for places in [&mut line_ends, &mut delimiters] {
                    *places = &places[places.iter().take_while(|&&at| at < start).count()..];
                }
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
                let found = dialect.columns.iter().map(|column| cells.get((*column)?));
                table.push_row(found.map(|cell| cell.map_or_else(Cell::default, |&cell| dialect.tidy(bytes, cell))));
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
                    kind => converter.convert(kind, &work.table.slots[slot], &request.time, |_, _| ()),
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
