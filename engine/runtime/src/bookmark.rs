//! How far a stream has been read.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// The most bytes of a stream's start, and of its latest records, that a bookmark can recognise.
pub(crate) const HEAD_BYTES: usize = 1024;
const TAIL_BYTES: usize = 256;

/// A place between two records of a stream. It is saved with the state that those before it made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    /// Tells the stream from its source's others, for as long as it exists.
    pub id: String,
    /// Whatever else the transport needs to find the stream again.
    pub tag: Vec<u8>,
    /// The bytes before this place.
    pub offset: u64,
    /// The line ends before this place.
    pub lines: u64,
    pub(crate) head: Fingerprint,
    pub(crate) tail: Fingerprint,
    /// Whether the place is within a line past the limit, the rest of which is to be dropped.
    pub(crate) is_skipping: bool,
    pub(crate) dialect: Arc<[u8]>,
}

/// Recognises a run of bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Its length.
    pub length: usize,
    hash: u64,
}

impl Fingerprint {
    /// The fingerprint of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self { length: bytes.len(), hash: if bytes.is_empty() { 0 } else { xxh3_64(bytes) } }
    }
}

impl Bookmark {
    /// The start of a new stream.
    pub fn start(id: String, tag: Vec<u8>) -> Self {
        Self { id, tag, ..Self::default() }
    }

    /// The stream's first bytes, at most 1 KiB and none past this place.
    pub fn head(&self) -> Fingerprint {
        self.head
    }

    /// The bytes just before this place, at most 256.
    pub fn tail(&self) -> Fingerprint {
        self.tail
    }

    /// Moves past `bytes`.
    pub(crate) fn pass(&mut self, bytes: &[u8]) {
        self.offset += bytes.len() as u64;
        self.lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
        self.tail = Fingerprint::of(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
    }
}
