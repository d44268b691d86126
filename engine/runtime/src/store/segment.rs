//! Segments: the numbered, append-only files that the journal and the outboxes are made of.
//!
//! A segment's header says how much of it is known to be on the disk. A bad block past that point
//! is a write that a crash tore; a bad block before it is damage.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use super::envelope::{self, Block, HEADER_BYTES};
use super::{about, create_file, sync_folder};
use crate::locked;

pub(crate) fn segment_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number:012}.log"))
}

/// The numbers of the segments in `folder`, in order.
pub(crate) fn segment_numbers(folder: &Path) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in folder.read_dir().map_err(about(folder))? {
        numbers.extend(entry?.file_name().to_str().and_then(|name| name.strip_suffix(".log")?.parse::<u64>().ok()));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

/// A segment being written. One thread appends; any can sync.
pub(crate) struct Segment {
    pub number: u64,
    path: PathBuf,
    file: File,
    length: AtomicU64,
    synced: Mutex<u64>,
}

impl Segment {
    pub fn create(folder: &Path, number: u64) -> io::Result<Self> {
        let path = segment_path(folder, number);
        let mut file = create_file(&path)?;
        io::Write::write_all(&mut file, &envelope::header(0)).map_err(about(&path))?;
        Ok(Self { number, path, file, length: AtomicU64::new(HEADER_BYTES as u64), synced: Mutex::new(0) })
    }

    pub fn length(&self) -> u64 {
        self.length.load(Ordering::Acquire)
    }

    pub fn append(&self, label: &[u8], body: &[u8]) -> io::Result<u64> {
        let length = envelope::write_block(&mut &self.file, label, body).map_err(about(&self.path))?;
        self.length.fetch_add(length, Ordering::Release);
        Ok(length)
    }

    /// Puts all that has been appended on the disk.
    pub fn sync(&self) -> io::Result<()> {
        let (mut synced, length) = (locked(&self.synced), self.length());
        if *synced < length {
            self.file.sync_data().map_err(about(&self.path))?;
            if *synced == 0 {
                self.path.parent().map_or(Ok(()), sync_folder)?;
            }
            self.file.write_all_at(&envelope::header(length), 0).map_err(about(&self.path))?;
            *synced = length;
        }
        Ok(())
    }
}

/// Reads a segment's blocks in order.
pub(crate) struct SegmentReader {
    pub path: PathBuf,
    input: BufReader<File>,
    pub offset: u64,
    /// Where the file ends. The reader of a segment that is still being written moves this on.
    pub end: u64,
    synced: u64,
}

impl SegmentReader {
    pub fn open(folder: &Path, number: u64) -> io::Result<Self> {
        let path = segment_path(folder, number);
        let mut input = BufReader::new(File::open(&path).map_err(about(&path))?);
        let mut header = Vec::new();
        input.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut header).map_err(about(&path))?;
        let mut end = input.get_ref().metadata()?.len();
        // A crash can leave a new file empty, or its first page unwritten.
        let synced = if header.iter().all(|&byte| byte == 0) {
            end = 0;
            Ok(0)
        } else {
            header.as_slice().try_into().map_err(|_| "its header is cut short".into()).and_then(envelope::read_header)
        };
        let synced = synced.map_err(|cause| about(&path)(io::Error::new(io::ErrorKind::InvalidData, cause)))?;
        Ok(Self { path, input, offset: HEADER_BYTES as u64, end, synced })
    }

    pub fn seek(&mut self, offset: u64) -> io::Result<()> {
        self.offset = self.input.seek(SeekFrom::Start(offset)).map_err(about(&self.path))?;
        Ok(())
    }

    /// Whether any block of it was ever known to be on the disk.
    pub fn has_synced_blocks(&self) -> bool {
        self.synced > HEADER_BYTES as u64
    }

    /// The next block, or `None` at the end or at a torn write. Damage is `InvalidData`.
    pub fn next_block(&mut self) -> io::Result<Option<Block>> {
        let block =
            envelope::read_block(&mut self.input, self.end.saturating_sub(self.offset)).map_err(about(&self.path))?;
        match &block {
            Some(block) => self.offset += block.length(),
            None if self.offset < self.synced => {
                let cause =
                    format!("it is damaged at byte {}, of {} that were written for certain", self.offset, self.synced);
                return Err(about(&self.path)(io::Error::new(io::ErrorKind::InvalidData, cause)));
            }
            None => {}
        }
        Ok(block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(folder: &Path) -> io::Result<usize> {
        let mut reader = SegmentReader::open(folder, 7)?;
        std::iter::from_fn(|| reader.next_block().transpose()).try_fold(0, |count, block| block.map(|_| count + 1))
    }

    #[test]
    fn any_harm_before_the_sync_is_an_error_and_any_after_it_a_torn_write() {
        let folder = tempfile::tempdir().unwrap();
        let segment = Segment::create(folder.path(), 7).unwrap();
        segment.append(b"one", b"first").unwrap();
        segment.sync().unwrap();
        let synced = segment.length() as usize;
        segment.append(b"two", b"second").unwrap();
        let (path, whole) = (segment.path.clone(), std::fs::read(&segment.path).unwrap());
        assert_eq!(read_all(folder.path()).unwrap(), 2);

        for at in 1..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 0x10;
            for harmed in [&flipped[..], &whole[..at]] {
                std::fs::write(&path, harmed).unwrap();
                assert_eq!(read_all(folder.path()).ok(), (at >= synced).then_some(1), "byte {at}");
            }
        }
    }
}
