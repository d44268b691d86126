//! Values that have been located in a chunk, but not yet converted.

use std::borrow::Cow;

use jiter::Jiter;

/// How a cell's bytes spell its text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// As they stand: a CSV cell, or a JSON value other than a string.
    Bare,
    /// As they stand, between the quotes of a JSON string.
    Quoted,
    /// Between the quotes of a JSON string that has escapes.
    Escaped,
    /// Between the quotes of a CSV cell in which quotes are doubled.
    Doubled,
    /// The record has the field, but no value in it.
    Null,
    /// The record has several members that the field could mean.
    Ambiguous,
    /// The record lacks the field.
    #[default]
    Absent,
}

/// Where one value lies in its chunk.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cell {
    pub start: u32,
    pub end: u32,
    pub form: Form,
}

impl Cell {
    #[inline(always)]
    pub fn new(start: usize, end: usize, form: Form) -> Self {
        Self { start: start as u32, end: end as u32, form }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// Whether its bytes are its text.
    #[inline(always)]
    pub fn is_verbatim(self) -> bool {
        matches!(self.form, Form::Bare | Form::Quoted)
    }

    /// Its bytes, with the quotes of a JSON string.
    pub fn source(self, chunk: &str) -> &str {
        let quote = usize::from(matches!(self.form, Form::Quoted | Form::Escaped));
        chunk.get(self.start as usize - quote..self.end as usize + quote).unwrap_or_default()
    }

    /// Its text, which is never longer than its bytes.
    #[inline]
    pub fn text(self, chunk: &str) -> Option<Cow<'_, str>> {
        match self.form {
            Form::Bare | Form::Quoted => chunk.get(self.start as usize..self.end as usize).map(Cow::from),
            Form::Escaped => Some(Jiter::new(self.source(chunk).as_bytes()).next_str().ok()?.to_owned().into()),
            Form::Doubled => Some(self.source(chunk).replace("\"\"", "\"").into()),
            Form::Null | Form::Ambiguous | Form::Absent => None,
        }
    }
}

/// A row of cells for each event, with a slot for each wanted name.
#[derive(Default)]
pub struct Table {
    cells: Vec<Cell>,
    slots: usize,
}

impl Table {
    /// Starts again, with every cell absent.
    pub fn reset(&mut self, rows: usize, slots: usize) {
        self.slots = slots.max(1);
        self.cells.clear();
        self.cells.resize(rows * self.slots, Cell::default());
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [Cell] {
        &mut self.cells[row * self.slots..][..self.slots]
    }

    /// Adds a row of absent cells.
    #[inline(always)]
    pub fn push_row(&mut self) -> &mut [Cell] {
        let start = self.cells.len();
        self.cells.resize(start + self.slots, Cell::default());
        &mut self.cells[start..]
    }

    /// Drops the rows from `rows` on.
    pub fn truncate(&mut self, rows: usize) {
        self.cells.truncate(rows * self.slots);
    }

    /// Overwrites the row `to` with the row `from`.
    pub fn copy_row(&mut self, from: usize, to: usize) {
        self.cells.copy_within(from * self.slots..(from + 1) * self.slots, to * self.slots);
    }

    /// The cells from the first in `slot` on, and the distance between those of that slot.
    #[inline(always)]
    pub fn strided(&mut self, slot: usize) -> (&mut [Cell], usize) {
        (self.cells.get_mut(slot..).unwrap_or_default(), self.slots)
    }

    /// Each row's cell in `slot`.
    #[inline(always)]
    pub fn column(&self, slot: usize) -> impl ExactSizeIterator<Item = Cell> + Clone {
        self.cells.chunks_exact(self.slots).map(move |row| row[slot])
    }
}
