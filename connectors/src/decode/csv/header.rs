//! Finding a stream's header and delimiter.

use std::collections::HashSet;

use deciban_core::batch::Kind;
use deciban_core::field::{Found, find};
use deciban_core::problem::quote;
use deciban_core::request::Request;

use super::record::{Record, Syntax};
use crate::decode::cell::Cell;
use crate::decode::chunk::{check, range, text_of};

/// How many lines may be read ahead to settle a question about a finite stream.
pub const LOOKAHEAD_LINES: usize = 30;

/// The delimiters that are detected. Of two that do equally well, the later is likelier to be meant.
const DELIMITERS: [u8; 4] = *b"|,;\t";

/// A line that may be the header, split at the delimiter that suits it best.
pub struct Candidate {
    pub record: Record,
    pub delimiter: u8,
    /// Its cells, without outer spaces.
    pub names: Vec<String>,
    /// Whether spaces follow its delimiters.
    pub is_padded: bool,
    /// How many wanted fields it names.
    hits: usize,
}

impl Candidate {
    /// Splits the line at `start`, at `delimiter` if that is known. `width` is the number of cells, if that is.
    pub fn read(bytes: &[u8], start: usize, delimiter: Option<u8>, width: Option<usize>, request: &Request) -> Self {
        let split = |delimiter| Self::split(bytes, start, delimiter, request);
        if let Some(delimiter) = delimiter {
            return split(delimiter);
        }
        let merit = |line: &Self| (line.hits, Some(line.names.len()) == width, line.names.len());
        let tries = DELIMITERS.map(split);
        let is_provisional = tries.iter().any(|line| line.record.is_provisional);
        let mut best = tries.into_iter().max_by_key(merit).unwrap_or_else(|| split(b','));
        best.record.is_provisional = is_provisional;
        if best.names.len() == 1 {
            // Under a lone heading, a comma in a number can only be part of it.
            let has_numbers = request.fields.iter().any(|wanted| wanted.kind == Kind::Number);
            best.delimiter = if has_numbers { b';' } else { b',' };
        }
        best
    }

    fn split(bytes: &[u8], start: usize, delimiter: u8, request: &Request) -> Self {
        let mut cells = Vec::new();
        let record = Syntax::any_width(delimiter).split(bytes, start, &mut cells);
        if record.has_stray_quote {
            cells.clear();
        }
        let follows_space = |cell: &Cell| bytes[cell.start as usize..].starts_with(b" ");
        let is_padded = cells.iter().skip(1).any(follows_space);
        let names: Vec<String> = cells.iter().map(|&cell| text_in(bytes, cell).trim().into()).collect();
        let is_named = |field: &str| find(field, names.iter().map(String::as_str)) != Found::Nowhere;
        let hits = request.fields.iter().filter(|wanted| is_named(&wanted.field)).count();
        Self { record, delimiter, names, is_padded, hits }
    }

    fn filled(&self) -> usize {
        self.names.iter().filter(|name| !name.is_empty()).count()
    }

    fn numbers(&self) -> usize {
        let is_numeral = |name: &str| name.bytes().all(|byte| b"0123456789+-.,:".contains(&byte));
        self.names.iter().filter(|name| !name.is_empty() && is_numeral(name)).count()
    }

    /// Whether it is more like a row of a table than like a title, which a spreadsheet pads with empty cells.
    fn is_tabular(&self) -> bool {
        self.filled() > 1 && self.filled() * 2 >= self.names.len()
    }

    /// Whether it looks like the header of a table that goes on with `next`.
    fn heads(&self, next: &Self) -> bool {
        self.is_tabular() && self.numbers() == 0 && self.names.len() == next.names.len()
    }

    /// Refuses a header that shows the stream to be something else.
    pub fn check(&self, bytes: &[u8], request: &Request) -> Result<(), String> {
        let line = &bytes[range(self.record.span)];
        check(line).map_err(|reason| format!("the header cannot be read: {reason}"))?;
        let text = text_of(line);
        let is_lost = self.hits == 0 && !request.fields.is_empty();
        let is_word = |field: &str| find(field, text.split([' ', ':'])) != Found::Nowhere;
        let flaw = if text.contains('\r') && !text.contains('\n') {
            "has a carriage return with no line feed; save the input with LF or CRLF line ends"
        } else if text.starts_with(['{', '[']) && text.contains("\":") {
            r#"looks like JSON; set `format = "jsonl"`"#
        } else if self.record.has_stray_quote {
            "has a quote that is not closed; mend it, or set `skip_lines` to pass over it"
        } else if is_lost && self.numbers() * 2 >= self.filled() {
            "looks like data; if the input has no header, name its columns with `columns`"
        } else if is_lost && self.names.len() == 1 && request.fields.iter().any(|wanted| is_word(&wanted.field)) {
            "has no known delimiter; set `delimiter`"
        } else {
            return Ok(());
        };
        Err(format!("the header, {}, {flaw}", quote(&text)))
    }
}

/// The text of `cell`, in bytes that may not all be UTF-8.
pub fn text_in(bytes: &[u8], cell: Cell) -> String {
    let text = text_of(&bytes[cell.start as usize..cell.end as usize]);
    Cell { start: 0, end: cell.end - cell.start, ..cell }.text(&text).unwrap_or_default().into_owned()
}

/// Whether `lines`, a stream's first, are enough to choose its header from.
pub fn suffice(lines: &[Candidate], request: &Request, is_live: bool) -> bool {
    let wanted = request.fields.len();
    let names_enough = |line: &Candidate| line.hits > 0 && (line.hits == wanted || is_live);
    match lines {
        [.., last] if names_enough(last) && last.is_tabular() => true,
        // A lone name may be a title, which the next line shows.
        [.., line, next] => names_enough(line) || (is_live || wanted == 0) && line.heads(next),
        _ => false,
    }
}

/// The header among `lines`: the first that names the most wanted fields, or else the first that looks like one.
pub fn choose(mut lines: Vec<Candidate>) -> Option<Candidate> {
    let merit = |&index: &usize| {
        let line = &lines[index];
        (line.hits, line.is_tabular(), line.hits == 0 && lines.get(index + 1).is_some_and(|next| line.heads(next)))
    };
    let best = (0..lines.len()).rev().max_by_key(merit)?;
    // Rows of numbers are no header, though decimal commas may make them look wider than the one above.
    let is_data = lines[best].hits == 0 && lines[best].numbers() == lines[best].filled();
    Some(lines.swap_remove(if is_data { 0 } else { best }))
}

/// The column of `field`, if there is one.
pub fn column_of(field: &str, names: &[String]) -> Result<Option<usize>, String> {
    match find(field, names.iter().map(String::as_str)) {
        Found::At(column) => Ok(Some(column)),
        Found::Nowhere => Ok(None),
        Found::Ambiguous => Err(format!(
            "more than one column could be `{field}`; rename one, or name them all with `columns` and pass over \
             the header with `skip_lines`"
        )),
    }
}

/// `names`, with one made up for each column that has none or repeats another's.
pub fn distinct(names: &[String]) -> Vec<String> {
    let (given, mut seen): (HashSet<_>, HashSet<_>) = (names.iter().collect(), HashSet::new());
    let name_of = |(name, number): (_, usize)| {
        let name: &String = name;
        if !name.is_empty() && seen.insert(name) {
            return name.clone();
        }
        let mut made_up = format!("{}_{number}", if name.is_empty() { "column" } else { name });
        while given.contains(&made_up) {
            made_up.push('_');
        }
        made_up
    };
    names.iter().zip(1..).map(name_of).collect()
}
