//! Taking one line apart, from left to right.

use deciban_core::problem::quote;
use wide::u8x16;

use crate::decode::cell::{Cell, Form};
use crate::decode::scan::{equal, load, non_digits, window};

/// A digit string up to this long is a finite number.
const FINITE_DIGITS: usize = 300;

/// A chunk, and after it the texts that had to be written anew, such as those with escapes.
pub struct Text<'a> {
    pub chunk: &'a [u8],
    pub added: &'a mut Vec<u8>,
}

impl Text<'_> {
    #[inline(always)]
    pub fn bytes(&self, cell: Cell) -> &[u8] {
        let (start, end) = (cell.start as usize, cell.end as usize);
        self.chunk.get(start..end).unwrap_or_else(|| &self.added[start - self.chunk.len()..end - self.chunk.len()])
    }

    pub fn str(&self, cell: Cell) -> &str {
        str::from_utf8(self.bytes(cell)).unwrap_or_default()
    }

    /// The cell of what `write` appends.
    pub fn add(&mut self, form: Form, write: impl FnOnce(&mut Vec<u8>)) -> Cell {
        let start = self.chunk.len() + self.added.len();
        write(self.added);
        Cell::new(start, self.chunk.len() + self.added.len(), form)
    }

    #[inline(always)]
    pub fn is_added(&self, cell: Cell) -> bool {
        cell.end as usize > self.chunk.len()
    }
}

/// A bit for each lane that holds one of `bytes`.
#[inline(always)]
pub fn any_of<const N: usize>(bytes: [u8; N]) -> impl Fn(u8x16) -> u32 + Copy {
    move |lanes| bytes.iter().fold(u8x16::splat(0), |found, &byte| found | equal(lanes, byte)).to_bitmask()
}

/// The first place in `at..end` for which `stops` sets a bit, or else `end`.
#[inline(always)]
pub fn first_stop(bytes: &[u8], mut at: usize, end: usize, stops: impl Fn(u8x16) -> u32) -> usize {
    while at < end {
        match stops(window::<16>(bytes, at).map_or_else(|| padded(&bytes[at..]), |next| load(next))) {
            0 => at += 16,
            found => return end.min(at + found.trailing_zeros() as usize),
        }
    }
    end
}

#[cold]
fn padded(rest: &[u8]) -> u8x16 {
    let mut lanes = [0; 16];
    lanes[..rest.len()].copy_from_slice(rest);
    u8x16::from_array(lanes)
}

/// What is left of a line.
pub struct Line<'a> {
    pub text: Text<'a>,
    pub at: usize,
    pub end: usize,
}

impl Line<'_> {
    #[inline(always)]
    pub fn peek(&self) -> Option<u8> {
        self.text.chunk.get(self.at).copied().filter(|_| self.at < self.end)
    }

    /// Takes `byte` if it is next.
    #[inline(always)]
    pub fn take(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        if is_next {
            self.at += 1;
        }
        is_next
    }

    /// Takes spaces and tabs, and says if there were any.
    #[inline(always)]
    pub fn take_blanks(&mut self) -> bool {
        let start = self.at;
        while matches!(self.peek(), Some(b' ' | b'\t')) {
            self.at += 1;
        }
        self.at > start
    }

    /// Takes the text before the first of `stops`.
    #[inline(always)]
    pub fn until(&mut self, stops: impl Fn(u8x16) -> u32) -> Cell {
        let start = self.at;
        self.at = first_stop(self.text.chunk, start, self.end, stops);
        Cell::new(start, self.at, Form::Quoted)
    }

    /// As [`Line::until`], where `escapes` pairs each byte that may follow a backslash with what both stand
    /// for. Any other backslash stands for itself.
    #[inline(always)]
    pub fn escaped_until(&mut self, stops: impl Fn(u8x16) -> u32, escapes: &[(u8, u8)]) -> Cell {
        let stops = |lanes| stops(lanes) | equal(lanes, b'\\').to_bitmask();
        let plain = self.until(stops);
        if self.peek() == Some(b'\\') { self.unescape(plain, &stops, escapes) } else { plain }
    }

    #[cold]
    fn unescape(&mut self, first: Cell, stops: &dyn Fn(u8x16) -> u32, escapes: &[(u8, u8)]) -> Cell {
        let (rest, end, at) = (&self.text.chunk[..self.end], self.end, &mut self.at);
        self.text.add(Form::Quoted, |out| {
            out.extend_from_slice(&rest[first.start as usize..*at]);
            while rest.get(*at) == Some(&b'\\') {
                let escape = escapes.iter().find(|(written, _)| rest.get(*at + 1) == Some(written));
                out.push(escape.map_or(b'\\', |(_, meant)| *meant));
                let start = *at + 1 + usize::from(escape.is_some());
                *at = first_stop(rest, start, end, stops);
                out.extend_from_slice(&rest[start..*at]);
            }
        })
    }

    /// Takes the rest of a text in double quotes, whose first quote has been taken.
    #[inline(always)]
    pub fn quoted(&mut self, escapes: &[(u8, u8)]) -> Result<Cell, String> {
        let text = self.escaped_until(any_of([b'"']), escapes);
        if self.take(b'"') { Ok(text) } else { Err("a quote is not closed before the end of the line".into()) }
    }

    /// Takes what should be a number, up to the first of `stops`, and says if it is surely a finite one.
    #[inline(always)]
    pub fn numeral<const N: usize>(&mut self, stops: [u8; N]) -> (Cell, bool) {
        let start = self.at;
        self.take(b'-');
        let digits = self.until(non_digits).len();
        if self.take(b'.') {
            self.until(non_digits);
        }
        let has_ended = self.peek().is_none_or(|next| stops.map(|stop| stop == next) != [false; N]);
        if !has_ended {
            self.until(any_of(stops));
        }
        let is_plain = has_ended && (1..=FINITE_DIGITS).contains(&digits);
        (Cell::new(start, self.at, Form::Bare), is_plain)
    }

    /// Takes the blanks after a series and then its number, which may be infinite, or NaN for none.
    #[inline(always)]
    pub fn value(&mut self) -> Result<Cell, String> {
        if !self.take_blanks() {
            return Err(self.expected("a space and a value"));
        }
        let (cell, is_plain) = self.numeral([b' ', b'\t']);
        if is_plain {
            return Ok(cell);
        }
        match fast_float2::parse::<f64, _>(self.text.bytes(cell)) {
            Ok(number) => Ok(Cell { form: if number.is_nan() { Form::Null } else { Form::Bare }, ..cell }),
            Err(_) => Err(format!("the value is {}, which is not a number", quote(self.text.str(cell)))),
        }
    }

    /// Takes the next word and the blanks around it. It is absent if there is none.
    #[inline(always)]
    pub fn word(&mut self) -> Cell {
        self.take_blanks();
        let word = self.until(any_of([b' ', b'\t']));
        self.take_blanks();
        if word.len() == 0 { Cell::default() } else { Cell { form: Form::Bare, ..word } }
    }

    #[inline(always)]
    pub fn finish(&self) -> Result<(), String> {
        if self.at < self.end { Err(self.expected("the end of the line")) } else { Ok(()) }
    }

    /// The fault of a line in which `what` is not next.
    #[cold]
    pub fn expected(&self, what: &str) -> String {
        match self.text.str(Cell::new(self.at, self.end, Form::Bare)) {
            "" => format!("expected {what} at the end of the line"),
            rest => format!("expected {what} at {}", quote(rest)),
        }
    }
}

/// Writes what [`Line::escaped_until`] reads as `text`.
pub fn write_escaped(text: &[u8], escapes: &[(u8, u8)], out: &mut Vec<u8>) {
    for &byte in text {
        match escapes.iter().find(|(_, meant)| *meant == byte) {
            Some(&(written, _)) => out.extend([b'\\', written]),
            None => out.push(byte),
        }
    }
}
