//! From a chunk of samples to columns, in any syntax.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;

use deciban_core::batch::{Column, Kind, Span};
use deciban_core::limits::RECORD_BYTES;
use deciban_core::request::{Decoded, Request};
use deciban_core::time::{Time, TimeForm};
use deciban_runtime::{Cut, Decoder, Defaults, Ending, Framer, Reader};

use super::fields::{Field, SERIES, TIME, each_field, write_json, write_whole};
use super::line::{Line, Text};
use super::sample::Sample;
use super::{Syntax, unit_of_dialect};
use crate::decode::cell::{Cell, Form, Table};
use crate::decode::chunk::{BOM, check, cut_lines, filled_lines, range, text_of};
use crate::decode::columns::{Converter, TextColumn};
use crate::decode::number::Notation;
use crate::decode::pool::Pool;
use crate::decode::scan::Positions;

pub const DEFAULTS: Defaults = Defaults { key: Some(SERIES), time: Some(TIME) };

/// What the streams of one source share.
pub(super) struct SampleReader<S> {
    request: Arc<Request>,
    /// What each wanted field means.
    fields: Vec<Field>,
    /// Whether a sample's own time is that of its event.
    is_timed: bool,
    /// The form in which times are written, which is that of `time_unit` if it is set.
    form: TimeForm,
    workspaces: Pool<Workspace>,
    syntax: PhantomData<S>,
}

#[derive(Default)]
struct Workspace {
    line_ends: Positions,
    table: Table,
    sample: Sample,
    added: Vec<u8>,
}

impl<S: Syntax> SampleReader<S> {
    pub fn new(request: Arc<Request>) -> Self {
        let fields: Vec<_> = request.fields.iter().map(|wanted| Field::named::<S>(&wanted.field)).collect();
        let is_timed =
            request.fields.iter().zip(&fields).any(|(it, field)| (it.kind, field) == (Kind::Time, &Field::Time));
        if is_timed {
            request.time.fix(TimeForm::Text);
        }
        let form = request.time.form().filter(|_| is_timed).unwrap_or_default();
        Self { request, fields, is_timed, form, workspaces: Pool::default(), syntax: PhantomData }
    }

    fn stream(self: Arc<Self>, dialect: &[u8]) -> SampleStream<S> {
        let usual = if let TimeForm::Number(unit) = self.form { unit } else { S::UNIT };
        SampleStream { reader: self, unit: unit_of_dialect(dialect).unwrap_or(usual.nanos()), dialect: dialect.into() }
    }

    /// Adds the columns of the cells in `table`, which lie in `text`.
    fn convert(&self, text: &str, table: &Table, times: Vec<i64>, decoded: &mut Decoded) {
        let times = Column::of_times(times, self.form);
        let as_json = |cell: Cell, out: &mut Vec<u8>| write_json(cell.form, &cell.text(text).unwrap_or_default(), out);
        for ((wanted, field), cells) in self.request.fields.iter().zip(&self.fields).zip(&table.slots) {
            decoded.present.push(*field == Field::Time || cells.iter().any(|cell| cell.form != Form::Absent));
            let converter = Converter::new(text, &wanted.field, Notation::Plain);
            decoded.columns.push(match wanted.kind {
                Kind::Time if *field == Field::Time => times.clone(),
                kind => converter.convert(kind, cells, &self.request.time, as_json),
            });
        }
    }
}

impl<S: Syntax> Reader for SampleReader<S> {
    fn framer(self: Arc<Self>, _is_live: bool, dialect: &[u8]) -> Result<Box<dyn Framer>, String> {
        Ok(Box::new(SampleFramer(Arc::new(self.stream(dialect)))))
    }

    fn decoder(self: Arc<Self>, dialect: &[u8]) -> Result<Arc<dyn Decoder>, String> {
        Ok(Arc::new(self.stream(dialect)))
    }
}

struct SampleFramer<S>(Arc<SampleStream<S>>);

impl<S: Syntax> Framer for SampleFramer<S> {
    fn cut(&mut self, bytes: &[u8], ending: Ending) -> Result<Cut, String> {
        // Any start of a number is a number, so only its line end shows that a sample is whole.
        Ok(cut_lines(bytes, ending, || false, self.0.clone()))
    }

    fn dialect(&self) -> Arc<[u8]> {
        self.0.dialect.clone()
    }
}

struct SampleStream<S> {
    reader: Arc<SampleReader<S>>,
    /// The nanoseconds in a unit of its times.
    unit: i64,
    dialect: Arc<[u8]>,
}

impl<S: Syntax> SampleStream<S> {
    /// Reads the line at `span` into `sample` and gives its time, unless it is blank or a comment.
    #[inline(always)]
    fn read(&self, span: Span, line: &mut Line<'_>, sample: &mut Sample) -> Result<Option<Time>, String> {
        let record = &line.text.chunk[range(span)];
        // Files that were joined bring their marks along.
        let rest = record.strip_prefix(BOM.as_bytes()).unwrap_or(record).trim_ascii_start();
        line.at = span.end as usize - rest.len();
        line.end = line.at + rest.trim_ascii_end().len();
        if matches!(line.peek(), None | Some(b'#')) {
            return Ok(None);
        }
        sample.members.clear();
        S::parse(line, sample)?;
        Ok(Some(sample.nanos::<S>(&line.text, self.unit)?.map_or(Time::NONE, Time)))
    }

    fn decode_in(&self, bytes: &[u8], Workspace { line_ends, table, sample, added }: &mut Workspace) -> Decoded {
        let (reader, chunk, lines) = (&*self.reader, text_of(bytes), filled_lines(bytes, line_ends));
        let is_utf8 = matches!(chunk, Cow::Borrowed(_));
        table.reset(0, reader.fields.len());
        added.clear();
        let mut line = Line { text: Text { chunk: chunk.as_bytes(), added }, at: 0, end: 0 };
        let (mut times, mut whole) = (Vec::with_capacity(lines.len()), reader.request.whole.then(TextColumn::default));
        let mut decoded = Decoded { spans: Vec::with_capacity(lines.len()), ..Decoded::default() };
        for span in lines {
            let checked =
                if is_utf8 && range(span).len() <= RECORD_BYTES { Ok(()) } else { check(&bytes[range(span)]) };
            match checked.and_then(|()| self.read(span, &mut line, sample)) {
                Ok(Some(time)) => {
                    decoded.spans.push(span);
                    decoded.may_lack_time |= time == Time::NONE && reader.is_timed;
                    times.push(time.0);
                    table.push_row(reader.fields.iter().map(|field| field.cell(sample, &line.text)));
                    if let Some(whole) = &mut whole {
                        whole.push(|out| write_whole::<S>(sample, &line.text, (time, reader.form), out));
                    }
                }
                outcome => decoded.refused.extend(refusal(outcome.err(), &bytes[range(span)]).map(|it| (span, it))),
            }
        }
        let text = if added.is_empty() { chunk } else { [chunk, text_of(added)].concat().into() };
        reader.convert(&text, table, times, &mut decoded);
        Decoded { whole: whole.map(TextColumn::finish), ..decoded }
    }
}

/// Why a line that gave no event is refused, if it is. Lines that end wrongly could pass for one comment.
#[cold]
fn refusal(fault: Option<String>, line: &[u8]) -> Option<String> {
    if !line.trim_ascii().contains(&b'\r') {
        return fault;
    }
    let hint = "a carriage return alone ends no line; save or send the input with line feeds";
    Some(fault.map_or(hint.into(), |fault| format!("{fault}; {hint}")))
}

impl<S: Syntax> Decoder for SampleStream<S> {
    fn decode(&self, bytes: &[u8]) -> Decoded {
        self.reader.workspaces.lend(|work| self.decode_in(bytes, work))
    }

    fn field_names(&self, record: &[u8]) -> Vec<String> {
        let (chunk, mut sample, mut names) = (text_of(record), Sample::default(), Vec::new());
        let mut line = Line { text: Text { chunk: chunk.as_bytes(), added: &mut Vec::new() }, at: 0, end: 0 };
        if let Ok(Some(time)) = self.read(Span { start: 0, end: record.len() as u32 }, &mut line, &mut sample) {
            names.extend(time.known().map(|_| TIME.into()));
            each_field::<S>(&sample, &line.text, |name, _| names.push(name.into()));
        }
        names
    }
}
