//! Kernels over texts. Positions and lengths count characters.

use std::borrow::Cow;

use super::numbers::flag;
use super::program::Args;
use crate::batch::{Column, Kind, TextsBuilder};
use crate::limits::RECORD_BYTES;
use crate::value::is_missing;

/// Why a row has no text.
enum Absent {
    Null,
    /// Without this limit, nested calls of `replace` could fill any memory.
    TooLong,
}

/// Builds a column. `make` may return its text, or write it to the empty buffer and return `None`.
fn build<'a>(args: &Args, mut make: impl FnMut(usize, &mut String) -> Result<Option<Cow<'a, str>>, Absent>) -> Column {
    let rows = args.rows();
    let (mut texts, mut buffer, mut faults) = (TextsBuilder::with_capacity(rows, rows * 16), String::new(), Vec::new());
    for row in 0..rows {
        buffer.clear();
        match make(row, &mut buffer) {
            Ok(text) => texts.append_value(text.as_deref().unwrap_or(&buffer)),
            Err(why) => {
                texts.append_null();
                if let Absent::TooLong = why {
                    faults.push((row, format!("a text would grow past the limit of {RECORD_BYTES} bytes")));
                }
            }
        }
    }
    Column::from(texts.finish()).with_faults(faults)
}

fn append(buffer: &mut String, text: &str) -> Result<(), Absent> {
    if buffer.len() + text.len() > RECORD_BYTES {
        return Err(Absent::TooLong);
    }
    buffer.push_str(text);
    Ok(())
}

pub(super) fn edit(args: &Args, apply: impl Fn(&str) -> Cow<str>) -> Column {
    build(args, |row, _| Ok(Some(apply(args[0].text(row).ok_or(Absent::Null)?))))
}

/// A number for each text of the first argument.
#[inline]
pub(super) fn measure(args: &Args, mut apply: impl FnMut(&str) -> f64) -> Column {
    let column = &args[0];
    (0..column.len()).map(|row| column.text(row).map_or(f64::NAN, &mut apply)).collect::<Vec<_>>().into()
}

/// A number for each pair of texts of the first two arguments.
#[inline]
pub(super) fn measure_pairs(args: &Args, apply: impl Fn(&str, &str) -> f64) -> Column {
    let (left, right) = (args.texts(0), args.texts(1));
    let number = |row| left(row).zip(right(row)).map_or(f64::NAN, |(left, right)| apply(left, right));
    (0..args.rows()).map(number).collect::<Vec<_>>().into()
}

#[inline]
pub(super) fn test(args: &Args, holds: impl Fn(&str, &str) -> bool) -> Column {
    measure_pairs(args, |left, right| flag(holds(left, right)))
}

pub(super) fn length(args: &Args) -> Column {
    measure(args, |text| text.chars().count() as f64)
}

/// Whether a value of the input, read as text or JSON, spells "no value".
pub(super) fn spells_missing(text: &str, kind: Kind) -> bool {
    let unquoted = text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).filter(|_| kind == Kind::Json);
    is_missing(unquoted.unwrap_or(text))
}

pub(super) fn without_missing(args: &Args, kind: Kind) -> Column {
    let present = |row| args[0].text(row).filter(|text| !spells_missing(text, kind));
    build(args, |row, _| Ok(Some(present(row).ok_or(Absent::Null)?.into())))
}

/// Joins the arguments. A null one counts as `for_null`, or else makes the result null.
pub(super) fn concat(args: &Args, for_null: Option<&str>) -> Column {
    let parts: Vec<_> = (0..args.count()).map(|index| args.texts(index)).collect();
    build(args, |row, buffer| {
        parts.iter().try_for_each(|part| append(buffer, part(row).or(for_null).ok_or(Absent::Null)?))?;
        Ok(None)
    })
}

pub(super) fn replace(args: &Args) -> Column {
    let (text, old, new) = (args.texts(0), args.texts(1), args.texts(2));
    build(args, |row, buffer| {
        let (Some(text), Some(old), Some(new)) = (text(row), old(row), new(row)) else { return Err(Absent::Null) };
        if old.is_empty() {
            return Ok(Some(text.into()));
        }
        for (index, piece) in text.split(old).enumerate() {
            append(buffer, if index == 0 { "" } else { new })?;
            append(buffer, piece)?;
        }
        Ok(None)
    })
}

/// The characters from a position, which counts from 1, or from the end if it is negative.
pub(super) fn substr(args: &Args) -> Column {
    fn split(text: &str, characters: f64) -> (&str, &str) {
        text.split_at(text.char_indices().nth(characters as usize).map_or(text.len(), |(byte, _)| byte))
    }
    let text = args.texts(0);
    build(args, |row, _| {
        let (start, count) = (args.number(1, row), if args.count() > 2 { args.number(2, row) } else { f64::INFINITY });
        let text = text(row).filter(|_| !start.is_nan() && !count.is_nan()).ok_or(Absent::Null)?;
        let before = start.trunc() + if start <= -1.0 { text.chars().count() as f64 } else { -1.0 };
        Ok(Some(split(split(text, before).1, count.trunc() + before.min(0.0)).0.into()))
    })
}
