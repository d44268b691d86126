//! The fields of a sample: what each name means, and all of them as JSON.

use std::io::Write;

use deciban_core::field::{Found, Part, find, path_of};
use deciban_core::time::{Time, TimeForm};
use deciban_core::value::{parse_number, write_json_text, write_number};

use super::Syntax;
use super::line::Text;
use super::sample::Sample;
use crate::decode::cell::{Cell, Form};

pub const SERIES: &str = "series";
pub const TIME: &str = "time";
const VALUE: &str = "value";
/// Goes before a label's name that one of the format's own fields has taken, as in Prometheus.
const EXPORTED: &str = "exported_";

/// What a field's name means.
#[derive(PartialEq)]
pub enum Field {
    Name,
    /// One of the name's parts between dots.
    NamePart(usize),
    Series,
    Value,
    Time,
    /// A label or a field of the sample, and whether only its case can differ from one that it matches.
    Member(String, bool),
}

impl Field {
    pub(super) fn named<S: Syntax>(name: &str) -> Self {
        let trimmed = name.trim();
        match (Self::own::<S>(trimmed), &path_of(trimmed)[..]) {
            (Some(own), _) => own,
            (_, [Part::Member(whole), Part::Index(index)]) if whole == S::NAME_FIELD => Self::NamePart(*index),
            _ => {
                let member = name.strip_prefix(EXPORTED).filter(|rest| is_taken::<S>(rest)).unwrap_or(name);
                Self::Member(member.into(), name.is_ascii() && name == trimmed)
            }
        }
    }

    fn own<S: Syntax>(name: &str) -> Option<Self> {
        let own = [(S::NAME_FIELD, Self::Name), (SERIES, Self::Series), (TIME, Self::Time)];
        let mut own = own.into_iter().chain(S::HAS_VALUE.then_some((VALUE, Self::Value)));
        own.find_map(|(own, field)| own.eq_ignore_ascii_case(name).then_some(field))
    }

    #[inline(always)]
    pub fn cell(&self, sample: &Sample, text: &Text<'_>) -> Cell {
        match self {
            Self::Name => sample.name,
            Self::NamePart(index) => name_part(sample.name, *index, text),
            Self::Series => sample.series,
            Self::Value => sample.value,
            Self::Time => sample.time,
            Self::Member(name, is_plain) => {
                let is_alike = |(own, _): &&(Cell, Cell)| {
                    own.len() == name.len() && text.bytes(*own).eq_ignore_ascii_case(name.as_bytes())
                };
                let mut alike = sample.members.iter().filter(is_alike);
                match (alike.next(), alike.next()) {
                    (only, None) if *is_plain => only.map_or_else(Cell::default, |(_, value)| *value),
                    _ => any_member(name, sample, text),
                }
            }
        }
    }
}

/// Whether a member called `name` gets [`EXPORTED`] in front. One that has it already gets another.
fn is_taken<S: Syntax>(name: &str) -> bool {
    Field::own::<S>(name.trim_start_matches(EXPORTED)).is_some()
}

fn name_part(name: Cell, index: usize, text: &Text<'_>) -> Cell {
    let mut lengths = text.bytes(name).split(|&byte| byte == b'.').map(<[u8]>::len);
    let start = name.start as usize + lengths.by_ref().take(index).map(|length| length + 1).sum::<usize>();
    lengths.next().map_or_else(Cell::default, |length| Cell::new(start, start + length, Form::Quoted))
}

#[cold]
fn any_member(name: &str, sample: &Sample, text: &Text<'_>) -> Cell {
    match find(name, sample.members.iter().map(|(own, _)| text.str(*own))) {
        Found::At(index) => sample.members[index].1,
        Found::Ambiguous => Cell::new(0, 0, Form::Ambiguous),
        Found::Nowhere => Cell::default(),
    }
}

/// Shows `visit` the name and the cell of each field that `sample` has, but for its time.
pub(super) fn each_field<S: Syntax>(sample: &Sample, text: &Text<'_>, mut visit: impl FnMut(&str, Cell)) {
    visit(S::NAME_FIELD, sample.name);
    for &(name, value) in &sample.members {
        match text.str(name) {
            name if is_taken::<S>(name) => visit(&format!("{EXPORTED}{name}"), value),
            name => visit(name, value),
        }
    }
    if S::HAS_VALUE {
        visit(VALUE, sample.value);
    }
    visit(SERIES, sample.series);
}

/// Writes `sample` as a JSON object.
pub(super) fn write_whole<S: Syntax>(sample: &Sample, text: &Text<'_>, time: (Time, TimeForm), out: &mut Vec<u8>) {
    out.push(b'{');
    if let (Some(time), form) = (time.0.known(), time.1) {
        let quote = (form == TimeForm::Text).then_some(b'"');
        write_json_text(TIME, out);
        out.extend([b':'].into_iter().chain(quote));
        form.write(time, out);
        out.extend(quote.into_iter().chain([b',']));
    }
    each_field::<S>(sample, text, |name, cell| {
        write_json_text(name, out);
        out.push(b':');
        write_json(cell.form, text.str(cell), out);
        out.push(b',');
    });
    out.pop();
    out.push(b'}');
}

/// Writes the text of a cell as JSON. A whole number keeps all its digits, and an infinite one becomes a string.
pub fn write_json(form: Form, text: &str, out: &mut Vec<u8>) {
    match form {
        Form::Null => out.extend_from_slice(b"null"),
        Form::Bare if matches!(text, "true" | "false") => out.extend_from_slice(text.as_bytes()),
        Form::Bare if let Ok(whole) = text.parse::<i128>() => drop(write!(out, "{whole}")),
        Form::Bare if let Some(number) = parse_number(text) => write_number(number, out),
        _ => write_json_text(text, out),
    }
}
