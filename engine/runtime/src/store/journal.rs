//! The journal: everything that the intake has taken since the checkpoint, in the order taken.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use deciban_core::stored;
use deciban_core::time::Time;
use serde::{Deserialize, Serialize};

use super::{Segment, SegmentReader, segment_numbers, segment_path};
use crate::{Bookmark, Durable};

/// Input that nobody waits for is on the disk after about this long.
const SYNC_EVERY: Duration = Duration::from_secs(1);

/// The label of one block. Sources and sinks are nodes of the checkpoint's pipeline.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Entry<'a> {
    /// A chunk, whose bytes are the block's body unless the source can read them again.
    Chunk(JournalledChunk<'a>),
    /// The dialect of the chunks that follow, as the block's body.
    Dialect,
    /// A stream has moved on, past bytes that held no record.
    Bookmark(usize, Cow<'a, Bookmark>),
    Forget(usize, Cow<'a, str>),
    /// Nanoseconds of idleness: for each source, and for all. Then the wall clock.
    Tick(Vec<(usize, i64)>, i64, Time),
    /// A source, and whether its end is final.
    End(usize, bool),
    /// A sink, the reason and the record.
    Refusal(usize, Cow<'a, str>, Cow<'a, str>),
    /// The closing frames, and whether the end is final.
    Close(bool),
    /// The next segment follows on from here, and starts with no dialect.
    Sealed,
    /// Alone in the last segment: nothing since the checkpoint is to be replayed.
    Abandoned,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct JournalledChunk<'a> {
    pub source: usize,
    pub name: Cow<'a, str>,
    pub first_line: u64,
    pub length: usize,
    pub arrival: Time,
    pub refusal: Option<Cow<'a, str>>,
    /// Where its stream stands after it, without the dialect.
    pub bookmark: Option<Bookmark>,
}

enum Request {
    Opened(Arc<Segment>),
    Sync(Durable),
}

/// Appends to the journal. An entry outlasts the process at once, and a power cut once synced.
pub(crate) struct Journal {
    folder: PathBuf,
    segment: Arc<Segment>,
    dialect: Arc<[u8]>,
    label: Vec<u8>,
    syncer: Sender<Request>,
    /// Whether there is more than ticks to sync, which alone are not worth waking the disk for.
    has_input: Arc<AtomicBool>,
}

impl Journal {
    /// A journal that starts with segment `number`, and the work of the thread that syncs it.
    pub fn create(folder: &Path, number: u64) -> io::Result<(Self, impl FnOnce() -> io::Result<()> + use<>)> {
        let (segment, (syncer, requests)) =
            (Arc::new(Segment::create(folder, number)?), crossbeam_channel::unbounded());
        let (first, has_input) = (segment.clone(), Arc::<AtomicBool>::default());
        let journal = Self {
            folder: folder.into(),
            segment,
            dialect: Arc::default(),
            label: Vec::new(),
            syncer,
            has_input: has_input.clone(),
        };
        Ok((journal, move || sync(first, &requests, &has_input)))
    }

    /// Appends an entry, and gives the bytes written.
    pub fn append(&mut self, entry: &Entry<'_>, body: &[u8]) -> io::Result<u64> {
        self.label.clear();
        stored::encode(entry, &mut self.label).map_err(io::Error::other)?;
        let length = self.segment.append(&self.label, body)?;
        self.has_input.fetch_or(!matches!(entry, Entry::Tick(..)), Ordering::AcqRel);
        Ok(length)
    }

    pub fn set_dialect(&mut self, dialect: &Arc<[u8]>) -> io::Result<u64> {
        if self.dialect == *dialect {
            return Ok(0);
        }
        self.dialect = dialect.clone();
        self.append(&Entry::Dialect, dialect)
    }

    /// Calls `durable` once all entries so far are on the disk, or drops it if they never are.
    pub fn when_synced(&self, durable: Durable) {
        let _ = self.syncer.send(Request::Sync(durable));
    }

    /// Starts the next segment, and gives its number.
    pub fn roll(&mut self) -> io::Result<u64> {
        let next = Arc::new(Segment::create(&self.folder, self.segment.number + 1)?);
        self.append(&Entry::Sealed, &[])?;
        (self.segment, self.dialect) = (next.clone(), Arc::default());
        let _ = self.syncer.send(Request::Opened(next));
        Ok(self.segment.number)
    }
}

/// Syncs at once for those who wait, all of them together, and soon for input that nobody waits for.
fn sync(first: Arc<Segment>, requests: &Receiver<Request>, has_input: &AtomicBool) -> io::Result<()> {
    let (mut segments, mut due) = (vec![first], Instant::now() + SYNC_EVERY);
    loop {
        let first = match requests.recv_deadline(due) {
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            request => request.ok(),
        };
        let mut waiting = Vec::new();
        for request in first.into_iter().chain(requests.try_iter().take(requests.len())) {
            match request {
                Request::Opened(segment) => segments.push(segment),
                Request::Sync(durable) => waiting.push(durable),
            }
        }
        if waiting.is_empty() && Instant::now() < due {
            continue;
        }
        if has_input.swap(false, Ordering::AcqRel) || !waiting.is_empty() {
            // In order, so that a synced segment never follows an unfinished one.
            segments.iter().try_for_each(|segment| segment.sync())?;
            segments.drain(..segments.len() - 1);
        }
        waiting.into_iter().for_each(|durable| durable());
        due = Instant::now() + SYNC_EVERY;
    }
}

/// Marks the journal as not to be replayed. The mark lapses once a checkpoint has dropped its last segment.
pub(super) fn abandon(folder: &Path) -> io::Result<()> {
    let next = segment_numbers(folder)?.last().map_or(1, |last| last + 1);
    let segment = Segment::create(folder, next)?;
    let mut label = Vec::new();
    stored::encode(&Entry::Abandoned, &mut label).map_err(io::Error::other)?;
    segment.append(&label, &[]).and_then(|_| segment.sync())
}

fn is_abandoned(folder: &Path, last: u64) -> bool {
    let first_block = SegmentReader::open(folder, last).and_then(|mut segment| segment.next_block());
    first_block
        .ok()
        .flatten()
        .is_some_and(|block| matches!(stored::decode(&mut &block.label[..]), Ok(Entry::Abandoned)))
}

/// Reads the journal that follows a checkpoint.
pub(crate) struct JournalReader {
    folder: PathBuf,
    /// The segment being read, until the journal ends.
    current: Option<(u64, SegmentReader)>,
    /// A number that no segment has yet.
    pub unused: u64,
    /// What the user should know of how it ended.
    pub warning: Option<String>,
}

impl JournalReader {
    pub fn open(folder: &Path, first: u64) -> io::Result<Self> {
        let numbers = segment_numbers(folder)?;
        let unused = numbers.last().map_or(first, |last| first.max(*last)) + 1;
        let mut reader = Self { folder: folder.into(), current: None, unused, warning: None };
        if is_abandoned(folder, unused - 1) {
            return Ok(reader);
        }
        if numbers.contains(&first) {
            reader.current = Some((first, SegmentReader::open(folder, first).map_err(with_remedy)?));
        } else {
            let path = segment_path(folder, first);
            reader.warning = Some(format!("{} is missing, so any input since the checkpoint is lost", path.display()));
        }
        Ok(reader)
    }

    /// Whether there is anything to replay, or to report.
    pub fn is_blank(&self) -> bool {
        self.current
            .as_ref()
            .is_some_and(|(number, it)| number + 1 == self.unused && it.end == it.offset && !it.has_synced_blocks())
    }

    /// The next entry and its body.
    pub fn next_entry(&mut self) -> io::Result<Option<(Entry<'static>, Vec<u8>)>> {
        let Some((number, mut segment)) = self.current.take() else { return Ok(None) };
        let Some(block) = segment.next_block().map_err(with_remedy)? else {
            let torn = segment.end.saturating_sub(segment.offset);
            self.warning = (torn > 0).then(|| {
                format!("{}: dropped the last {torn} bytes, a write that never finished", segment.path.display())
            });
            return self.refuse_gap(number).map(|()| None);
        };
        let entry =
            stored::decode(&mut &block.label[..]).map_err(io::Error::other).map_err(super::about(&segment.path))?;
        self.current = match entry {
            Entry::Sealed if segment_path(&self.folder, number + 1).exists() => {
                Some((number + 1, SegmentReader::open(&self.folder, number + 1).map_err(with_remedy)?))
            }
            Entry::Sealed => self.refuse_gap(number + 1).map(|()| None)?,
            _ => Some((number, segment)),
        };
        Ok(Some((entry, block.body)))
    }

    /// Fails if a segment after `last` holds input that was on the disk, and so may have been acknowledged.
    fn refuse_gap(&self, last: u64) -> io::Result<()> {
        let is_synced = |&number: &u64| {
            number > last && SegmentReader::open(&self.folder, number).is_ok_and(|it| it.has_synced_blocks())
        };
        if segment_numbers(&self.folder)?.iter().any(is_synced) {
            let path = segment_path(&self.folder, last);
            return Err(with_remedy(io::Error::other(format!("{}: it is missing or cut short", path.display()))));
        }
        Ok(())
    }
}

fn with_remedy(error: io::Error) -> io::Error {
    let remedy = "restore the state folder from a backup, or delete the files in its `journal` to go on from the \
                  checkpoint without the input that followed it";
    io::Error::other(format!("cannot read the journal: {error}; {remedy}"))
}
