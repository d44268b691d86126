//! The second method: lines whose members come in any order.
//!
//! Like a layout, it reads one member of every line in a block before the next of any.

use deciban_core::field::{Part, loosely_equal};
use wide::bytemuck::cast;

use super::layout::{Cursor, Lines};
use super::tree::Name;
use super::value::{any_value, closing_quote, number_length};
use crate::decode::cell::{Cell, Form};
use crate::decode::scan::{first_lanes, load, window};

/// The size of the hash table, which is emptied when a quarter of it is in use.
const PLACES: usize = 1024;
const LONGEST_NAME: usize = 256;

/// A member's name, and what becomes of its value.
#[derive(Clone, Default)]
struct Member {
    /// The first sixteen bytes of its name and closing quote, padded with zeros. All zeros in a free place.
    head: [u64; 2],
    name: Box<[u8]>,
    /// The slot for its value: the spare one if it is unwanted, and none if only the careful method can tell.
    slot: Option<u32>,
}

/// The members that a source's lines have shown.
#[derive(Default)]
pub struct Members {
    places: Option<Box<[Member; PLACES]>>,
    count: usize,
    running: Vec<Cursor>,
}

impl Members {
    /// Reads the lines in `pending` that it can, and leaves the others there.
    ///
    /// The table has a spare slot after those of `names`, which saves a branch on whether a member is wanted.
    pub fn read(&mut self, lines: &mut Lines<'_>, pending: &mut Vec<Cursor>, names: &[Name]) {
        let (bytes, mut running) = (lines.bytes, std::mem::take(&mut self.running));
        running.extend(pending.extract_if(.., |cursor| bytes[cursor.at as usize] == b'{'));
        while !running.is_empty() {
            let mut kept = 0;
            for index in 0..running.len() {
                let Cursor { at, row } = running[index];
                let line_end = lines.spans[row as usize].end as usize;
                match self.member(lines, at as usize + 1, row as usize, names).map(|end| (end, bytes.get(end))) {
                    Some((end, Some(b','))) => {
                        running[kept] = Cursor { at: end as u32, row };
                        kept += 1;
                    }
                    Some((end, Some(b'}'))) if end + 1 == line_end => {}
                    _ => pending.push(lines.rewind(row)),
                }
            }
            running.truncate(kept);
        }
        self.running = running;
    }

    /// Reads the member at `at`, and gives its end.
    #[inline(always)]
    fn member(&mut self, lines: &mut Lines<'_>, at: usize, row: usize, names: &[Name]) -> Option<usize> {
        let bytes = lines.bytes;
        let name_start = match window(bytes, at)? {
            [b'"', _] => at + 1,
            [b' ', b'"'] => at + 2,
            _ => return None,
        };
        let name_end = closing_quote(bytes, name_start)?;
        let head = load(window::<16>(bytes, name_start)?) & first_lanes(name_end + 1 - name_start);
        let slot = self.slot(cast(head), bytes.get(name_start..name_end)?, names)? as usize;

        let start = match window(bytes, name_end + 1)? {
            [b':', b' '] => name_end + 3,
            [b':', _] => name_end + 2,
            _ => return None,
        };
        let value = window(bytes, start)?;
        let quick = if value[0] == b'"' {
            closing_quote(bytes, start + 1).map(|end| (Cell::new(start + 1, end, Form::Quoted), end + 1))
        } else {
            number_length::<16>(value).map(|length| (Cell::new(start, start + length, Form::Bare), start + length))
        };
        let (cell, end) = match quick {
            Some(found) => found,
            None => any_value(bytes, start, lines.spans[row].end as usize, 1)?,
        };
        let (cells, stride) = lines.table.strided(0);
        let earlier = std::mem::replace(&mut cells[row * stride + slot], cell);
        ((earlier.form == Form::Absent) | (slot == names.len())).then_some(end)
    }

    #[inline(always)]
    fn slot(&mut self, head: [u64; 2], name: &[u8], names: &[Name]) -> Option<u32> {
        let mixed = (head[0] ^ head[1].rotate_left(29)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let home = (mixed >> (64 - PLACES.ilog2())) as usize;
        let mut place = home;
        while let Some(known) = self.places.as_ref().map(|places| &places[place % PLACES]) {
            if known.head == head && (name.len() < 16 || *known.name == *name) {
                return known.slot;
            } else if known.head == [0; 2] {
                break;
            }
            place += 1;
        }
        self.learn(head, name, names, home, place % PLACES)
    }

    /// Notes a new member at `free`, the first free place from its `home` on.
    #[cold]
    #[inline(never)]
    fn learn(&mut self, head: [u64; 2], name: &[u8], names: &[Name], home: usize, mut free: usize) -> Option<u32> {
        let text = str::from_utf8(name).ok().filter(|_| name.len() <= LONGEST_NAME)?;
        let is_entered =
            |name: &Name| matches!(name.path.first(), Some(Part::Member(first)) if loosely_equal(first, text));
        let mut slots = (0..).zip(names).filter(|(_, name)| loosely_equal(&name.text, text)).map(|(slot, _)| slot);
        let slot = slots.next().unwrap_or(names.len() as u32);
        let slot = (slots.next().is_none() && !names.iter().any(is_entered)).then_some(slot);

        if self.count.is_multiple_of(PLACES / 4) {
            (self.places, free) = (vec![Member::default(); PLACES].try_into().ok(), home);
        }
        self.places.as_mut()?[free] = Member { head, name: name.into(), slot };
        self.count += 1;
        slot
    }
}
