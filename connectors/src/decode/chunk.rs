//! What holds for the records of any text format: line ends, UTF-8 and the limit on length.

use std::borrow::Cow;
use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use deciban_core::batch::Span;
use deciban_core::limits::RECORD_BYTES;
use deciban_runtime::{Cut, Decoder, Ending};

use super::scan::Positions;

/// The byte order mark, in UTF-8.
pub const BOM: &str = "\u{feff}";

/// Why a last record without its line end was refused.
pub const CUT_SHORT: &str = "the stream broke off in the middle of this record";

/// `bytes` as text. NUL stands in for each byte that is not UTF-8, so that nothing moves.
pub fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for piece in bytes.utf8_chunks() {
        text.push_str(piece.valid());
        text.extend(repeat_n('\0', piece.invalid().len()));
    }
    text.into()
}

/// Refuses a record that no format could read.
pub fn check(record: &[u8]) -> Result<(), String> {
    if record.len() > RECORD_BYTES {
        return Err(format!("the record is longer than the limit of {RECORD_BYTES} bytes"));
    }
    match simdutf8::compat::from_utf8(record) {
        Ok(_) => Ok(()),
        Err(error) => {
            Err(format!("byte {} of the record is not UTF-8; save or send the input as UTF-8", error.valid_up_to() + 1))
        }
    }
}

/// The length of the lines in `bytes` that have their line end.
pub fn whole_lines(bytes: &[u8]) -> usize {
    memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1)
}

/// The lines of `bytes` that are not empty.
#[inline(never)]
pub fn filled_lines(bytes: &[u8], line_ends: &mut Positions) -> Vec<Span> {
    let (ends, mut start) = (line_ends.find::<1>(bytes, b'\n'), 0);
    let mut spans: Vec<Span> =
        ends.iter().map(|&end| line(bytes, std::mem::replace(&mut start, end + 1), end)).collect();
    spans.retain(|span| span.start < span.end);
    spans
}

/// Cuts a stream with one record on each line. `is_whole` judges a last one that may have been cut short.
pub fn cut_lines(bytes: &[u8], ending: Ending, is_whole: impl FnOnce() -> bool, decoder: Arc<dyn Decoder>) -> Cut {
    match (whole_lines(bytes), ending) {
        (0, Ending::Open | Ending::Paused) => Cut::Wait,
        (0, Ending::Broken) if !is_whole() => Cut::Refuse(bytes.len(), CUT_SHORT.into()),
        (0, _) | (_, Ending::Complete) => Cut::Records(bytes.len(), decoder),
        (length, _) => Cut::Records(length, decoder),
    }
}

/// The line that runs from `start` to the line feed at `end`, without a carriage return.
#[inline(always)]
pub fn line(bytes: &[u8], start: u32, end: u32) -> Span {
    let has_return = end > start && bytes.get(end as usize - 1) == Some(&b'\r');
    Span { start, end: end - u32::from(has_return) }
}

/// The indices of `span`.
#[inline(always)]
pub fn range(span: Span) -> Range<usize> {
    span.start as usize..span.end as usize
}
