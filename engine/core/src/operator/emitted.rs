//! The events that an operator makes itself.

use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};

use crate::batch::Texts;
use crate::time::Time;

/// One event that an operator has emitted.
#[derive(Clone, Debug, PartialEq)]
pub struct Event<'a> {
    /// Its time, or [`Time::NONE`].
    pub time: Time,
    /// Its numbers, in the order declared, with NaN for a missing one.
    pub numbers: Vec<f64>,
    /// Its texts, in the order declared. An empty one is missing.
    pub texts: Vec<&'a str>,
}

/// Emitted events, column by column.
#[derive(Debug, Default)]
pub(crate) struct Emitted {
    /// What the engine was reading at the time: see [`Cx::row`](super::Cx::row).
    pub causes: Vec<u32>,
    pub times: Vec<i64>,
    pub numbers: Vec<Vec<f64>>,
    pub texts: Vec<TextColumn>,
}

/// Texts end to end. Unlike Arrow's builder, it can take some back.
#[derive(Debug, Default)]
pub(crate) struct TextColumn {
    joined: String,
    ends: Vec<i64>,
}

impl Emitted {
    pub fn new(numbers: usize, texts: usize) -> Self {
        let texts = std::iter::repeat_with(TextColumn::default).take(texts).collect();
        Self { numbers: vec![Vec::new(); numbers], texts, ..Self::default() }
    }

    #[inline(always)]
    pub fn push(&mut self, cause: usize, time: Time, numbers: &[f64], texts: &[&str]) {
        self.causes.push(cause as u32);
        self.times.push(time.0);
        for (index, column) in self.numbers.iter_mut().enumerate() {
            column.push(numbers.get(index).copied().filter(|number| number.is_finite()).unwrap_or(f64::NAN));
        }
        for (index, column) in self.texts.iter_mut().enumerate() {
            column.push(texts.get(index).unwrap_or(&""));
        }
    }

    /// Makes room for `rows` events.
    pub fn reserve(&mut self, rows: usize) {
        self.causes.reserve(rows);
        self.times.reserve(rows);
        self.numbers.iter_mut().for_each(|column| column.reserve(rows));
        for column in &mut self.texts {
            column.joined.reserve(rows * 16);
            column.ends.reserve(rows + 1);
        }
    }

    /// Takes back the last events, as far as `cause` made them.
    pub fn withdraw(&mut self, cause: usize) {
        let rows = self.causes.iter().rposition(|&own| own != cause as u32).map_or(0, |last| last + 1);
        self.causes.truncate(rows);
        self.times.truncate(rows);
        self.numbers.iter_mut().for_each(|column| column.truncate(rows));
        for column in &mut self.texts {
            column.joined.truncate(column.start(rows));
            column.ends.truncate(rows);
        }
    }

    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        self.times.iter().enumerate().map(|(row, &nanos)| Event {
            time: Time(nanos),
            numbers: self.numbers.iter().map(|column| column[row]).collect(),
            texts: self.texts.iter().map(|column| &column.joined[column.start(row)..column.start(row + 1)]).collect(),
        })
    }
}

impl TextColumn {
    #[inline]
    pub fn push(&mut self, text: &str) {
        self.joined.push_str(text);
        self.ends.push(self.joined.len() as i64);
    }

    fn start(&self, row: usize) -> usize {
        row.checked_sub(1).map_or(0, |before| self.ends[before] as usize)
    }

    /// As a column, in which an empty text is null.
    pub fn finish(mut self) -> Texts {
        self.ends.insert(0, 0);
        let is_valid = BooleanBuffer::collect_bool(self.ends.len() - 1, |row| self.ends[row] < self.ends[row + 1]);
        Texts::new(
            OffsetBuffer::new(self.ends.into()),
            self.joined.into_bytes().into(),
            Some(NullBuffer::new(is_valid)),
        )
    }
}
