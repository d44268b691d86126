//! One sample, located in its line.

use deciban_core::problem::quote;

use super::Syntax;
use super::line::Text;
use crate::decode::cell::{Cell, Form};
use crate::decode::number::short_integer;

/// The parts of a line. Its memory serves one line after another.
#[derive(Default)]
pub struct Sample {
    pub name: Cell,
    pub series: Cell,
    pub value: Cell,
    pub time: Cell,
    /// The name and the value of each label, and then of each field.
    pub members: Vec<(Cell, Cell)>,
    scratch: Vec<u8>,
}

impl Sample {
    /// Makes a series of the name and of the members so far. `written` is its text, if that is spelt as
    /// [`Syntax::write_series`] would spell it but for escapes and the order of labels.
    #[inline(always)]
    pub(super) fn end_series<S: Syntax>(&mut self, text: &mut Text<'_>, written: Option<Cell>) -> Result<(), String> {
        let has_escapes = |&(name, value): &(Cell, Cell)| text.is_added(name) || text.is_added(value);
        let is_tidy = !text.is_added(self.name)
            && !self.members.iter().any(has_escapes)
            && self.members.is_sorted_by(|a, b| text.bytes(a.0).iter().lt(text.bytes(b.0)));
        self.series = match written {
            Some(written) if is_tidy => written,
            _ => self.tidy_series::<S>(text)?,
        };
        Ok(())
    }

    #[inline(never)]
    fn tidy_series<S: Syntax>(&mut self, text: &mut Text<'_>) -> Result<Cell, String> {
        self.members.sort_unstable_by(|a, b| text.bytes(a.0).cmp(text.bytes(b.0)));
        if let Some(twins) = self.members.windows(2).find(|pair| text.bytes(pair[0].0) == text.bytes(pair[1].0)) {
            return Err(format!("the series has {} twice", quote(text.str(twins[0].0))));
        }
        self.scratch.clear();
        let labels = self.members.iter().map(|&(name, value)| (text.bytes(name), text.bytes(value)));
        S::write_series(text.bytes(self.name), labels, &mut self.scratch);
        Ok(text.add(Form::Quoted, |out| out.extend_from_slice(&self.scratch)))
    }

    /// Its time in nanoseconds, if it has one, where a unit is so many of them.
    #[inline(always)]
    pub(super) fn nanos<S: Syntax>(&self, text: &Text<'_>, unit: i64) -> Result<Option<i64>, String> {
        if self.time.form == Form::Absent {
            return Ok(None);
        }
        match integer(text.chunk, self.time).and_then(|count| count.checked_mul(unit)) {
            None => any_nanos(text.str(self.time), unit, S::HAS_FRACTIONS).map(Some),
            nanos => Ok(nanos),
        }
    }
}

/// The value of `cell` if it is digits alone, of which a count of nanoseconds has more than sixteen.
#[inline(always)]
fn integer(chunk: &[u8], cell: Cell) -> Option<i64> {
    if cell.len() <= 16 {
        return short_integer(chunk, cell);
    }
    let middle = cell.end - 16;
    let high = short_integer(chunk, Cell { end: middle, ..cell })?.checked_mul(10_i64.pow(16))?;
    high.checked_add(short_integer(chunk, Cell { start: middle, ..cell })?)
}

fn any_nanos(stamp: &str, unit: i64, has_fractions: bool) -> Result<i64, String> {
    let (whole, fraction) = stamp.split_once('.').filter(|_| has_fractions).unwrap_or((stamp, ""));
    let count = whole.parse::<i64>().ok().filter(|_| fraction.bytes().all(|byte| byte.is_ascii_digit()));
    let count = count.ok_or_else(|| format!("the time is {}, which is not a count since 1970", quote(stamp)))?;
    let place = |(sum, worth): (i64, i64), digit: u8| (sum + i64::from(digit - b'0') * (worth / 10), worth / 10);
    let part = fraction.bytes().fold((0, unit), place).0 * if stamp.starts_with('-') { -1 } else { 1 };
    let nanos = count.checked_mul(unit).and_then(|nanos| nanos.checked_add(part));
    nanos.filter(|&nanos| nanos != i64::MIN).ok_or_else(|| {
        format!("the time {stamp} lies outside the years 1678 to 2261; see `time_unit`, or the sender's precision")
    })
}
