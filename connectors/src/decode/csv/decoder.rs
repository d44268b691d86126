//! From a chunk of rows to columns.

use std::borrow::Cow;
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

    /// Adds the rows from `start` on that are plain: as wide as the header, with quotes only around simple cells.
    #[inline(never)]
    fn add_plain_rows(&self, bytes: &[u8], mut start: u32, marks: &mut Marks<'_>, spans: &mut Vec<Span>) -> u32 {
        let (gaps, first_row) = (self.gaps(), spans.len());
        let Marks { line_ends, mut delimiters, mut quotes } = *marks;
        let header_start = self.header.as_ref().and_then(|header| header.first()).copied().unwrap_or(b' ');
        let filler_starts = [self.syntax.delimiter, header_start, BOM.as_bytes()[0], b' ', b'\t', b'\r', b'\n'];
        let filler_starts = u8x16::from_array(std::array::from_fn(|lane| filler_starts[lane % filler_starts.len()]));
        for &end in line_ends {
            let span = line(bytes, start, end);
            let (Some(&following), Some(&first)) = (delimiters.get(gaps), bytes.get(start as usize)) else { break };
            let is_as_wide = following >= end && (gaps == 0 || delimiters[gaps - 1] < end);
            if !is_as_wide || span.end - start > RECORD_BYTES as u32 {
                break;
            }
            if equal(filler_starts, first).any() && self.is_filler(&bytes[range(span)]) {
                break;
            }
            if quotes.first().is_some_and(|&quote| quote < end) {
                let Some(later) = pass_simple_quotes(span, &delimiters[..gaps], quotes) else { break };
                quotes = later;
            }
            spans.push(span);
            (start, delimiters) = (end + 1, &delimiters[gaps..]);
        }
        *marks = Marks { line_ends: &line_ends[spans.len() - first_row..], delimiters, quotes };
        start
    }

    /// Adds the cell in `column` of each of the plain `rows`, with any quotes.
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

    /// Takes the quotes off the plain `cells` that have them.
    fn unquote(&self, bytes: &[u8], cells: &mut [Cell]) {
        for cell in cells.iter_mut().filter(|cell| cell.form == Form::Bare && bytes[cell.start as usize] == b'"') {
            *cell = self.tidy(bytes, Cell { start: cell.start + 1, end: cell.end - 1, ..*cell });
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

/// The places of the bytes that matter, in what is left of a chunk. Each list ends with the chunk's length.
#[derive(Clone, Copy)]
struct Marks<'a> {
    line_ends: &'a [u32],
    delimiters: &'a [u32],
    quotes: &'a [u32],
}

/// The `quotes` after `row`, if those within it come in pairs that are each the first and last byte of a cell.
fn pass_simple_quotes<'a>(row: Span, delimiters: &[u32], mut quotes: &'a [u32]) -> Option<&'a [u32]> {
    let mut start = row.start;
    for &end in delimiters.iter().chain([&row.end]) {
        if let [opening, closing, later @ ..] = quotes
            && (*opening, *closing + 1) == (start, end)
        {
            quotes = later;
        }
        start = end + 1;
    }
    (*quotes.first()? >= row.end).then_some(quotes)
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
    quotes: Positions,
    cells: Vec<Cell>,
    table: Table,
}

impl CsvDecoder {
    /// Finds the rows, and puts each wanted field's cell in the slot of its index.
    fn locate(&self, bytes: &[u8], is_utf8: bool, work: &mut Workspace) -> Decoded {
        let Workspace { line_ends, delimiters, quotes, cells, table } = work;
        let dialect = &*self.dialect;
        let no_quotes = [bytes.len() as u32];
        let mut marks = Marks {
            line_ends: line_ends.find::<2>(bytes, b'\n'),
            delimiters: delimiters.find::<8>(bytes, dialect.syntax.delimiter),
            quotes: if memchr(b'"', bytes).is_some() { quotes.find::<8>(bytes, b'"') } else { &no_quotes },
        };

        table.reset(0, dialect.columns.len());
        let mut decoded = Decoded { spans: Vec::with_capacity(marks.line_ends.len()), ..Decoded::default() };
        let mut start = 0;
        loop {
            if is_utf8 {
                let (first_row, Marks { delimiters, quotes, .. }) = (decoded.spans.len(), marks);
                start = dialect.add_plain_rows(bytes, start, &mut marks, &mut decoded.spans);
                for (cells, &column) in table.slots.iter_mut().zip(&dialect.columns) {
                    dialect.add_plain_cells(bytes, &decoded.spans[first_row..], delimiters, column, cells);
                    if marks.quotes.len() < quotes.len() {
                        dialect.unquote(bytes, &mut cells[first_row..]);
                    }
                }
            }
            if start as usize >= bytes.len() {
                return decoded;
            }
            start = self.locate_carefully(bytes, start as usize, cells, table, &mut decoded) as u32;
            for places in [&mut marks.line_ends, &mut marks.delimiters, &mut marks.quotes] {
                *places = &places[places.iter().take_while(|&&at| at < start).count()..];
            }
        }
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
