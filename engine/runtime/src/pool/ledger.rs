//! The record of what has passed the gate: the journal, and each stream's bookmark.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use crate::input::Provenance;
use crate::store::{Entry, Journal, JournalledChunk};
use crate::{Bookmark, Durable};

/// The most streams that a source keeps bookmarks for. Past it, the least recently read half is dropped.
const BOOKMARKS: usize = 200_000;

/// A chunk this large is part of a backlog, which the journal need not copy from a file. A smaller
/// one is from the file's live end, and is copied in case the file is truncated.
const BACKLOG_CHUNK_BYTES: usize = 128 << 10;

pub(crate) struct Ledger {
    journal: Option<Journal>,
    /// The segment that a checkpoint leads on to while there is no journal.
    next_segment: u64,
    /// For each source, each stream's bookmark and when it last moved.
    bookmarks: Vec<HashMap<String, (u64, Bookmark)>>,
    moves: u64,
    pub(super) volume: Volume,
}

/// What has been journalled since the last checkpoint began.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Volume {
    /// The bytes on disk.
    pub written: u64,
    /// The bytes of input that recovery would replay.
    pub input: u64,
}

impl Ledger {
    pub fn new(journal: Option<Journal>, next_segment: u64, bookmarks: Vec<Vec<Bookmark>>) -> Self {
        let (empty, volume) = (vec![HashMap::new(); bookmarks.len()], Volume::default());
        let mut ledger = Self { journal, next_segment, bookmarks: empty, moves: 0, volume };
        for (source, bookmarks) in bookmarks.into_iter().enumerate() {
            bookmarks.into_iter().for_each(|bookmark| ledger.keep(source, bookmark));
        }
        ledger
    }

    pub(super) fn note(&mut self, entry: &Entry<'_>) -> io::Result<()> {
        self.volume.written += self.journal.as_mut().map_or(Ok(0), |journal| journal.append(entry, &[]))?;
        Ok(())
    }

    pub(super) fn chunk(
        &mut self,
        source: usize,
        Provenance { chunk, arrival, refusal, resume }: Provenance,
    ) -> io::Result<()> {
        if let Some(journal) = &mut self.journal {
            let length = chunk.bytes.len();
            let is_copied = length < BACKLOG_CHUNK_BYTES || !resume.as_ref().is_some_and(|resume| resume.can_reread);
            let bookmark =
                resume.as_ref().map(|resume| Bookmark { dialect: Arc::default(), ..resume.bookmark.clone() });
            let (name, refusal) = (Cow::Borrowed(&*chunk.name), refusal.map(Cow::Owned));
            let entry =
                JournalledChunk { source, name, first_line: chunk.first_line, length, arrival, refusal, bookmark };
            self.volume.written += journal.set_dialect(&chunk.dialect)?;
            self.volume.written += journal.append(&Entry::Chunk(entry), if is_copied { &chunk.bytes } else { &[] })?;
            self.volume.input += length as u64;
        }
        resume.into_iter().for_each(|resume| self.keep(source, resume.bookmark));
        Ok(())
    }

    pub(super) fn bookmark(&mut self, source: usize, bookmark: Bookmark) -> io::Result<()> {
        self.note(&Entry::Bookmark(source, Cow::Borrowed(&bookmark)))?;
        self.keep(source, bookmark);
        Ok(())
    }

    pub(super) fn forget(&mut self, source: usize, id: &str) -> io::Result<()> {
        self.bookmarks[source].remove(id);
        self.note(&Entry::Forget(source, id.into()))
    }

    fn keep(&mut self, source: usize, bookmark: Bookmark) {
        let bookmarks = &mut self.bookmarks[source];
        self.moves += 1;
        bookmarks.insert(bookmark.id.clone(), (self.moves, bookmark));
        if bookmarks.len() > BOOKMARKS {
            let mut moves: Vec<u64> = bookmarks.values().map(|(moved, _)| *moved).collect();
            let median = *moves.select_nth_unstable(BOOKMARKS / 2).1;
            bookmarks.retain(|_, (moved, _)| *moved >= median);
        }
    }

    pub(super) fn when_durable(&self, durable: Durable) {
        match &self.journal {
            Some(journal) => journal.when_synced(durable),
            None => durable(),
        }
    }

    /// Marks a checkpoint's place. Gives the segment that follows it, and each source's bookmarks.
    pub(super) fn cut(&mut self) -> io::Result<(u64, Vec<Vec<Bookmark>>)> {
        let oldest_first = |bookmarks: &HashMap<String, (u64, Bookmark)>| {
            let mut all: Vec<_> = bookmarks.values().collect();
            all.sort_unstable_by_key(|(moved, _)| moved);
            all.into_iter().map(|(_, bookmark)| bookmark.clone()).collect()
        };
        self.volume = Volume::default();
        let segment = self.journal.as_mut().map_or(Ok(self.next_segment), Journal::roll)?;
        Ok((segment, self.bookmarks.iter().map(oldest_first).collect()))
    }
}
