//! The syntax of one record: RFC 4180, and what to do where input departs from it.
//!
//! A quote opens a cell only at its start; elsewhere it is text. A cell that is opened and not properly
//! closed spoils the line on which its record starts, and reading goes on with the next line.

use deciban_core::batch::Span;
use deciban_core::limits::RECORD_BYTES;
use memchr::{memchr, memchr_iter, memrchr};

use crate::decode::cell::{Cell, Form};
use crate::decode::chunk::line;
use crate::decode::scan::find_either;

/// How many cells of one record may hold line breaks. It bounds how often a byte can be read again.
const MOST_BROKEN_CELLS: usize = 100;

/// How a stream's records are split into cells.
#[derive(Clone, Copy, Debug)]
pub struct Syntax {
    pub delimiter: u8,
    /// The number of cells that a row may have, not counting empty ones at its end.
    pub most_cells: usize,
    /// The number that it must have.
    pub least_cells: usize,
    /// So many lines in a row within quotes, each with the delimiters of a record, show that the quote is stray.
    pub patience: usize,
}

/// One record, or one line with a stray quote.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub span: Span,
    /// Where the next starts.
    pub next: usize,
    pub has_stray_quote: bool,
    /// Whether more bytes could change any of this.
    pub is_provisional: bool,
}

/// Why a record's quotes do not work.
enum Stray {
    Surely,
    UnlessMoreComes,
}

impl Syntax {
    /// The syntax of a stream whose width is not yet known.
    pub fn any_width(delimiter: u8) -> Self {
        Self { delimiter, most_cells: usize::MAX, least_cells: 0, patience: usize::MAX }
    }

    /// Splits the record at `start` into `cells`.
    pub fn split(&self, bytes: &[u8], start: usize, cells: &mut Vec<Cell>) -> Record {
        cells.clear();
        let outcome = self.split_cells(bytes, start, cells);
        let first_line_end = || memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |length| start + length);
        let end = outcome.as_ref().map_or_else(|_| first_line_end(), |end| *end);
        Record {
            span: line(bytes, start as u32, end as u32),
            next: bytes.len().min(end + 1),
            has_stray_quote: outcome.is_err(),
            is_provisional: end == bytes.len() || matches!(outcome, Err(Stray::UnlessMoreComes)),
        }
    }

    /// Whether a row may consist of `cells`.
    pub fn fits(&self, bytes: &[u8], cells: &[Cell]) -> bool {
        let is_blank = |cell: &Cell| bytes[cell.start as usize..cell.end as usize].trim_ascii().is_empty();
        cells.len() >= self.least_cells && cells.iter().skip(self.most_cells).all(is_blank)
    }

    /// Gives the place of the record's line feed, or the length of `bytes`.
    fn split_cells(&self, bytes: &[u8], start: usize, cells: &mut Vec<Cell>) -> Result<usize, Stray> {
        let (mut at, mut broken_cells) = (start, 0);
        loop {
            let opening = self.skip_spaces(bytes, at);
            let end = if bytes.get(opening) == Some(&b'"') {
                let cell = self.quoted(bytes, opening + 1, start + RECORD_BYTES, &mut broken_cells)?;
                cells.push(cell);
                let end = self.skip_spaces(bytes, cell.end as usize + 1);
                end + usize::from(matches!(bytes[end..], [b'\r'] | [b'\r', b'\n', ..]))
            } else {
                let end = find_either(bytes, at, self.delimiter, b'\n').unwrap_or(bytes.len());
                let is_last = bytes.get(end) != Some(&self.delimiter);
                let text_end = if is_last { line(bytes, at as u32, end as u32).end as usize } else { end };
                cells.push(Cell::new(at, text_end, Form::Bare));
                end
            };
            match bytes.get(end) {
                Some(&byte) if byte == self.delimiter && broken_cells <= MOST_BROKEN_CELLS => at = end + 1,
                Some(b'\n') | None if broken_cells == 0 || self.fits(bytes, cells) => return Ok(end),
                None => return Err(Stray::UnlessMoreComes),
                Some(_) => return Err(Stray::Surely),
            }
        }
    }

    /// The quoted cell whose text starts at `start`. It may not go on to a line that starts past `limit`.
    fn quoted(&self, bytes: &[u8], start: usize, limit: usize, broken_cells: &mut usize) -> Result<Cell, Stray> {
        let (mut at, mut form) = (start, Form::Bare);
        let (mut line_start, mut rowlike_lines) = (None, 0);
        loop {
            at = find_either(bytes, at, b'"', b'\n').ok_or(Stray::UnlessMoreComes)?;
            match bytes[at..] {
                [b'"', b'"', ..] => (at, form) = (at + 2, Form::Doubled),
                [b'"', ..] => return Ok(Cell::new(start, at, form)),
                _ => {
                    match line_start {
                        Some(from) if self.is_rowlike(&bytes[from..at]) => rowlike_lines += 1,
                        Some(_) => rowlike_lines = 0,
                        None => *broken_cells += 1,
                    }
                    if at > limit || rowlike_lines >= self.patience {
                        return Err(Stray::Surely);
                    }
                    at += 1;
                    line_start = Some(at);
                }
            }
        }
    }

    fn is_rowlike(&self, line: &[u8]) -> bool {
        (self.least_cells..=self.most_cells).contains(&(memchr_iter(self.delimiter, line).count() + 1))
    }

    fn skip_spaces(&self, bytes: &[u8], at: usize) -> usize {
        at + bytes[at..].iter().take_while(|&&byte| byte == b' ' && byte != self.delimiter).count()
    }

    /// Whether `lines` are sure to end outside any quoted cell, judging by their last quotes alone.
    ///
    /// Within a cell quotes come in pairs, so one that is still open began with the last run of odd length.
    pub fn is_closed(&self, mut lines: &[u8]) -> bool {
        while let Some(last) = memrchr(b'"', lines) {
            let run = lines[..=last].iter().rev().take_while(|&&byte| byte == b'"').count();
            lines = &lines[..last + 1 - run];
            if run % 2 == 1 {
                let before = lines.iter().rfind(|&&byte| byte != b' ' || byte == self.delimiter);
                return before.is_some_and(|&byte| byte != self.delimiter && byte != b'\n');
            }
        }
        true
    }
}
