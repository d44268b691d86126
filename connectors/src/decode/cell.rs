//! Values that have been located in a chunk, but not yet converted.

use std::borrow::Cow;

use jiter::Jiter;

/// How a cell's bytes spell its text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)] // Without padding, a cell is cheaper to copy.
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

/// For each wanted name, a slot that holds a cell for each event.
#[derive(Default)]
pub struct Table {
    pub slots: Vec<Vec<Cell>>,
}

impl Table {
    /// Starts again, with every cell absent.
    pub fn reset(&mut self, rows: usize, slots: usize) {
        self.slots.resize_with(slots, Vec::new);
        for cells in &mut self.slots {
            cells.clear();
            cells.resize(rows, Cell::default());
        }
    }

    /// Overwrites `row`, with a cell for each slot.
    #[inline]
    pub fn set_row(&mut self, row: usize, cells: impl Iterator<Item = Cell>) {
        self.slots.iter_mut().zip(cells).for_each(|(slot, cell)| slot[row] = cell);
    }

    /// Adds a row, with a cell for each slot.
    #[inline]
    pub fn push_row(&mut self, cells: impl Iterator<Item = Cell>) {
        self.slots.iter_mut().zip(cells).for_each(|(slot, cell)| slot.push(cell));
    }
}
