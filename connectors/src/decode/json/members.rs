//! The second method: lines whose members come in any order.
//!
//! Like a layout, it reads one member of every line in a block before the next of any: first the
//! names, then the strings, then the other values, each in a loop of its own.

use std::mem::{replace, take};

use deciban_core::field::{Part, loosely_equal};
use wide::bytemuck::cast;

use super::layout::{Cursor, Lines};
use super::tree::Name;
use super::value::{LOOKAHEAD, any_value, closing_quote, plain_string, short_number};
use crate::decode::cell::{Cell, Form};
use crate::decode::scan::{equal, first_lanes, load, window};

/// The size of the hash table, which is emptied when a quarter of it is in use.
const PLACES: usize = 1024;
const LONGEST_NAME: usize = 256;

/// In place of a slot: the member is not wanted.
const UNWANTED: u32 = u32::MAX;
/// In place of a slot: only the careful method can tell.
const UNCLEAR: u32 = u32::MAX - 1;

/// A member that has been seen.
#[derive(Clone, Default)]
struct Member {
    /// The first sixteen bytes of its name and closing quote, padded with zeros. All zeros in a free place.
    head: [u64; 2],
    name: Box<[u8]>,
    slot: u32,
}

/// A cursor at a value, and the slot for that.
#[derive(Clone, Copy, Default)]
struct Value {
    cursor: Cursor,
    slot: u32,
}

/// The members that a source's lines have shown.
#[derive(Default)]
pub struct Members {
    places: Vec<Member>,
    count: usize,
    /// Cursors at the brace or comma before a member.
    running: Vec<Cursor>,
    /// Those at strings come first, and the others last.
    values: Vec<Value>,
}

impl Members {
    /// Reads the lines in `pending` that it can, and leaves the others there.
    pub fn read(&mut self, lines: &mut Lines<'_>, pending: &mut Vec<Cursor>, names: &[Name]) {
        let (bytes, mut running, mut values) = (lines.bytes, take(&mut self.running), take(&mut self.values));
        running.extend(pending.extract_if(.., |cursor| bytes[cursor.at as usize] == b'{'));
        while !running.is_empty() {
            values.resize(running.len(), Value::default());
            let (strings, others) = self.read_names(lines, &running, &mut values, pending, names);
            running.clear();
            read_values(lines, strings, &mut running, pending, |value, start| plain_string(bytes, value, start));
            read_values(lines, others, &mut running, pending, short_number);
        }
        (self.running, self.values) = (running, values);
    }

    /// Moves each cursor to its member's value, and gives those at strings and the others.
    #[inline(never)]
    fn read_names<'a>(
        &mut self,
        lines: &mut Lines<'_>,
        cursors: &[Cursor],
        values: &'a mut [Value],
        lost: &mut Vec<Cursor>,
        names: &[Name],
    ) -> (&'a [Value], &'a [Value]) {
        let (bytes, mut strings, mut others) = (lines.bytes, 0, values.len());
        for &Cursor { at, row } in cursors {
            let name = match self.short_name(bytes, at as usize) {
                None => self.any_name(bytes, at as usize, names),
                found => found,
            };
            if let Some((slot, colon)) = name
                && slot != UNCLEAR
                && let Some(next @ [b':', ..]) = window::<3>(bytes, colon as usize)
            {
                let gap = 1 + u32::from(next[1] == b' ');
                let is_string = usize::from(next[gap as usize] == b'"');
                // Writing it to both ends costs less than a branch that cannot be predicted.
                values[strings] = Value { cursor: Cursor { at: colon + gap, row }, slot };
                values[others - 1] = values[strings];
                (strings, others) = (strings + is_string, others + is_string - 1);
            } else {
                lost.push(lines.rewind(row));
            }
        }
        (&values[..strings], &values[others..])
    }

    /// The slot and the end of the name that follows `at`, if it is short, known and in its usual place.
    #[inline(always)]
    fn short_name(&self, bytes: &[u8], at: usize) -> Option<(u32, u32)> {
        let (offset, head, length) = head_of(window(bytes, at)?)?;
        let known = self.places.get(home_of(head))?;
        (known.head == head && length <= 16).then_some((known.slot, (at + offset + length) as u32))
    }

    /// The slot and the end of the name that follows `at`, if it has no escapes. A new one is noted.
    #[cold]
    #[inline(never)]
    fn any_name(&mut self, bytes: &[u8], at: usize, names: &[Name]) -> Option<(u32, u32)> {
        let (offset, head, _) = head_of(window(bytes, at)?)?;
        let end = closing_quote(bytes, at + offset)?;
        let name = Some(&bytes[at + offset..end]).filter(|name| name.len() <= LONGEST_NAME)?;
        if self.places.is_empty() || self.count == PLACES / 4 {
            (self.places, self.count) = (vec![Member::default(); PLACES], 0);
        }
        let mut places = (home_of(head)..).map(|place| place % PLACES);
        let place = places.find(|&place| self.places[place].head == [0; 2] || *self.places[place].name == *name)?;
        if self.places[place].head != head {
            self.places[place] = Member { head, name: name.into(), slot: slot_of(str::from_utf8(name).ok()?, names) };
            self.count += 1;
        }
        Some((self.places[place].slot, end as u32 + 1))
    }
}

/// Of the name after a brace or comma: its offset, its head, and its length with the closing quote if that is near.
#[inline(always)]
fn head_of(next: &[u8; 19]) -> Option<(usize, [u64; 2], usize)> {
    let offset = 2 + usize::from(next[1] == b' ');
    let lanes = load(&next[offset..]);
    let length = (equal(lanes, b'"').to_bitmask() | 1 << 16).trailing_zeros() as usize + 1;
    (next[offset - 1] == b'"').then(|| (offset, cast(lanes & first_lanes(length)), length))
}

#[inline(always)]
fn home_of(head: [u64; 2]) -> usize {
    ((head[0] ^ head[1].rotate_left(29)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - PLACES.ilog2())) as usize
}

fn slot_of(member: &str, names: &[Name]) -> u32 {
    let is_entered =
        |name: &Name| matches!(name.path.first(), Some(Part::Member(first)) if loosely_equal(first, member));
    let mut slots = (0..).zip(names).filter(|(_, name)| loosely_equal(&name.text, member)).map(|(slot, _)| slot);
    let slot = slots.next().unwrap_or(UNWANTED);
    if slots.next().is_some() || names.iter().any(is_entered) { UNCLEAR } else { slot }
}

/// Reads `values`, most of which `read` accepts. A line that has more members goes to `running`.
#[inline(never)]
fn read_values(
    lines: &mut Lines<'_>,
    values: &[Value],
    running: &mut Vec<Cursor>,
    lost: &mut Vec<Cursor>,
    read: impl Fn(&[u8; LOOKAHEAD], usize) -> Option<(Cell, usize)>,
) {
    let (bytes, spans) = (lines.bytes, lines.spans);
    for &Value { cursor: Cursor { at, row }, slot } in values {
        let line_end = || spans[row as usize].end as usize;
        let found = match window(bytes, at as usize).and_then(|value| read(value, at as usize)) {
            None => any_value(bytes, at as usize, line_end(), 1),
            found => found,
        };
        if let Some((cell, end)) = found {
            let own = lines.table.slots.get_mut(slot as usize).map(|cells| &mut cells[row as usize]);
            let is_new = own.is_none_or(|own| replace(own, cell).form == Form::Absent);
            match bytes.get(end) {
                Some(b',') if is_new => running.push(Cursor { at: end as u32, row }),
                Some(b'}') if is_new && end + 1 == line_end() => {}
                _ => lost.push(lines.rewind(row)),
            }
        } else {
            lost.push(lines.rewind(row));
        }
    }
}
