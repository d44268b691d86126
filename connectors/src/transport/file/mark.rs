//! A bookmark in a file, and what it takes to find that file again.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use deciban_runtime::{Bookmark, Fingerprint, Resume};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::content::{Content, SAMPLE_BYTES, Stamp};
use super::names::{Found, folder_of};

/// Ends the id of a bookmark that only carries another's [`Tag::length`]. A finite stream's own tag is
/// fixed before its length is known.
const LENGTH_NOTE: &str = "-length";

pub(super) fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    deciban_core::stored::encode(value, &mut bytes).map(|()| bytes).unwrap_or_default()
}

pub(super) fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    deciban_core::stored::decode(&mut &*bytes).ok()
}

/// What a bookmark's tag holds.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Tag {
    /// What the stream is called: the last name of its file that the source's paths had.
    pub name: String,
    /// The name that its file has.
    pub place: String,
    /// Where that leads, if it is a link.
    target: Option<String>,
    pub stamp: Stamp,
    /// The length of the text, if it is an archive that has been decoded to its end under this stamp.
    pub length: Option<u64>,
    /// The engine knows only the bytes that it was given in one go. These cover the others.
    head: Fingerprint,
    tail: Option<(u64, Fingerprint)>,
    /// Whether `head` goes past the first line.
    is_telling: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Mark {
    pub bookmark: Bookmark,
    pub tag: Tag,
}

/// Gives out ids that none of a source's bookmarks has.
pub(super) struct Ids(u64);

impl Ids {
    pub fn after(bookmarks: &[Bookmark]) -> Self {
        Self(bookmarks.iter().filter_map(|bookmark| bookmark.id.parse().ok()).max().unwrap_or(0))
    }

    pub fn fresh(&mut self) -> String {
        self.0 = self.0.wrapping_add(1);
        self.0.to_string()
    }
}

impl Mark {
    /// The start of `file`.
    pub fn start(id: String, file: &Found) -> Self {
        let tag = Tag { name: file.name.clone(), ..Tag::default() };
        let mut mark = Self { bookmark: Bookmark::start(id, Vec::new()), tag };
        mark.move_to(file);
        mark
    }

    pub fn of(bookmark: &Bookmark) -> Option<Self> {
        Some(Self { tag: from_bytes(&bookmark.tag)?, bookmark: bookmark.clone() })
    }

    /// The marks among a run's bookmarks.
    pub fn all(bookmarks: &[Bookmark]) -> Vec<Self> {
        let (notes, mut marks): (Vec<_>, Vec<_>) =
            bookmarks.iter().filter_map(Self::of).partition(|mark| mark.bookmark.id.ends_with(LENGTH_NOTE));
        let notes: HashMap<_, _> =
            notes.iter().map(|it| (it.bookmark.id.trim_end_matches(LENGTH_NOTE), &it.tag)).collect();
        for Self { bookmark, tag } in &mut marks {
            let note = notes.get(bookmark.id.as_str()).filter(|note| note.stamp == tag.stamp);
            tag.length = tag.length.or(note.and_then(|note| note.length));
        }
        marks
    }

    /// A mark which says that this one's archive holds `length` bytes.
    pub fn length_note(&self, length: u64) -> Self {
        let bookmark = Bookmark::start(format!("{}{LENGTH_NOTE}", self.bookmark.id), Vec::new());
        Self { bookmark, tag: Tag { length: Some(length), ..self.tag.clone() } }
    }

    pub fn resume(&self) -> Option<Resume> {
        let mut bookmark = self.bookmark.clone();
        bookmark.tag = to_bytes(&self.tag);
        Some(Resume { bookmark, can_reread: true })
    }

    /// Notes that the stream is now in `file`.
    pub fn move_to(&mut self, file: &Found) {
        if file.is_named {
            self.tag.name.clone_from(&file.name);
        }
        self.tag.place.clone_from(&file.name);
        let target = file.path.is_symlink().then(|| file.path.canonicalize().ok()).flatten();
        self.tag.target = target.and_then(|target| target.into_os_string().into_string().ok());
        self.restamp(file.stamp);
    }

    pub fn restamp(&mut self, stamp: Stamp) {
        self.tag.length.take_if(|_| self.tag.stamp != stamp);
        self.tag.stamp = stamp;
    }

    /// Moves to `offset` in `content`, with nothing on the way going to the engine.
    pub fn jump(&mut self, content: &mut Content, offset: u64) -> io::Result<()> {
        self.note_head(content, offset)?;
        self.tag.tail = Some((offset, Fingerprint::of(&content.before(offset, SAMPLE_BYTES)?)));
        self.bookmark.offset = offset;
        Ok(())
    }

    /// The folders that its file would have been rotated within.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        [&self.tag.name, &self.tag.place].into_iter().chain(&self.tag.target).map(|name| folder_of(name))
    }

    pub fn head(&self) -> Fingerprint {
        let engines = self.bookmark.head();
        let is_better = engines.length > self.tag.head.length && engines.length as u64 <= self.bookmark.offset;
        if is_better { engines } else { self.tag.head }
    }

    pub fn tail(&self) -> Fingerprint {
        let own = self.tag.tail.filter(|(offset, _)| *offset == self.bookmark.offset);
        own.map_or(self.bookmark.tail(), |(_, tail)| tail)
    }

    /// Whether it may know no more of its file than a header, which many files share.
    pub fn is_vague(&self) -> bool {
        self.bookmark.lines <= 1 && !self.tag.is_telling
    }

    /// Learns how `content` begins, up to `end`.
    pub fn note_head(&mut self, content: &mut Content, end: u64) -> io::Result<()> {
        let head = content.before(end.min(SAMPLE_BYTES as u64), SAMPLE_BYTES)?;
        (self.tag.head, self.tag.is_telling) = (Fingerprint::of(&head), head.trim_ascii_end().contains(&b'\n'));
        Ok(())
    }

    /// Whether it is at the end of an archive that has this stamp.
    pub fn has_finished(&self, stamp: Stamp) -> bool {
        self.tag.stamp == stamp && self.tag.length == Some(self.bookmark.offset)
    }

    pub fn begins(&self, content: &mut Content) -> io::Result<bool> {
        content.has(self.head(), self.head().length as u64)
    }

    /// Whether `content` is the stream. If so, it is left at the mark.
    pub fn is_in(&self, content: &mut Content) -> io::Result<bool> {
        Ok(self.begins(content)? && content.has(self.tail(), self.bookmark.offset)?)
    }

    /// As [`Mark::is_in`], for a stream that is to be read on.
    pub fn enter(&mut self, content: &mut Content) -> io::Result<bool> {
        if !self.begins(content)? {
            return Ok(false);
        }
        self.note_head(content, self.bookmark.offset.max(self.head().length as u64))?;
        content.has(self.tail(), self.bookmark.offset)
    }
}
