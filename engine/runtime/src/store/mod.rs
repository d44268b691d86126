//! The state folder: the checkpoint, the journal, the outboxes, and what is kept aside.

mod checkpoint;
mod envelope;
mod journal;
mod rejected;
mod segment;

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub(crate) use checkpoint::{Checkpoint, CheckpointWriter, Manifest, SavedSink};
pub(crate) use envelope::Block;
pub use envelope::FORMAT;
pub(crate) use journal::{Entry, Journal, JournalReader, JournalledChunk};
pub(crate) use rejected::RejectedLog;
pub(crate) use segment::{Segment, SegmentReader, segment_numbers, segment_path};

/// How many files of reset state are kept.
const KEPT_ASIDE: usize = 10;

/// The files of a state folder.
#[derive(Clone, Debug)]
pub(crate) struct Folder(pub PathBuf);

impl Folder {
    pub fn checkpoint(&self) -> PathBuf {
        self.0.join("checkpoint")
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("journal")
    }

    pub fn outbox(&self, sink: &str) -> PathBuf {
        self.0.join("outbox").join(file_name(sink))
    }

    /// The outboxes that belong to none of `sinks`. One that has been emptied is not kept.
    pub fn other_outboxes(&self, sinks: &[&String]) -> Vec<PathBuf> {
        let folders = self.0.join("outbox").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        folders.filter(|folder| sinks.iter().all(|sink| *folder != self.outbox(sink))).collect()
    }

    /// The checkpoint, unless nothing has ever run here.
    pub fn read_checkpoint(&self) -> io::Result<Option<Checkpoint>> {
        let has_run = || {
            segment_numbers(&self.journal()).is_ok_and(|numbers| {
                numbers.iter().any(|&number| {
                    number > 1 || SegmentReader::open(&self.journal(), number).is_ok_and(|it| it.end > it.offset)
                })
            })
        };
        let error = match Checkpoint::read(&self.checkpoint()) {
            Ok(checkpoint) => return Ok(Some(checkpoint)),
            Err(error) if error.kind() == io::ErrorKind::NotFound && !has_run() => return Ok(None),
            Err(error) => error,
        };
        let remedy = "restore the state folder from a backup, or move it away to start afresh";
        Err(io::Error::other(format!("cannot read the checkpoint: {error}; {remedy}")))
    }
}

/// A state folder that this process holds.
pub(crate) struct Store {
    pub folder: Folder,
    _lock: File,
}

impl Store {
    /// Takes the folder, making it if need be.
    pub fn open(path: &Path) -> io::Result<Self> {
        let folder = Folder(path.into());
        create_folder(&folder.journal())?;
        let lock_path = path.join("lock");
        let lock = create_file(&lock_path)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other(format!(
                "{}: another process is using this state folder; stop it first",
                path.display()
            )),
            TryLockError::Error(error) => about(&lock_path)(error),
        })?;
        // A process that was killed may have left its last checkpoint, or the folder itself, in no synced entry.
        sync_folder(path)?;
        // The folder above may be one that this user cannot read, and then did not write to.
        let _ = sync_folder(&path.join(".."));
        Ok(Self { folder, _lock: lock })
    }

    /// Has the next run go on from the checkpoint, without the input journalled since.
    pub fn abandon_journal(&self) -> io::Result<()> {
        journal::abandon(&self.folder.journal())
    }

    /// Keeps the checkpoint of an operator whose state is to be reset, and says where.
    pub fn set_aside(&self, operator: &str, checkpoint: &Checkpoint) -> io::Result<PathBuf> {
        let folder = self.folder.0.join("aside");
        create_folder(&folder)?;
        let stamp = checkpoint.manifest.written.0 / 1_000_000;
        let path = folder.join(format!("{stamp}-{}.checkpoint", file_name(operator)));
        checkpoint.write(&path)?;
        let mut kept = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        // One edit may reset any number of operators, and all of those stay.
        kept.retain(|path| {
            !path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&stamp.to_string()))
        });
        kept.sort();
        kept.iter().rev().skip(KEPT_ASIDE - 1).try_for_each(fs::remove_file)?;
        Ok(path)
    }
}

/// A user's name for something, as one harmless part of a path.
fn file_name(name: &str) -> String {
    let spell = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"_-".contains(&byte) {
            char::from(byte).into()
        } else {
            format!("%{byte:02X}")
        }
    };
    name.bytes().map(spell).collect::<Vec<String>>().concat()
}

/// Puts the path in front of an error.
pub(crate) fn about(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// An empty file that only this user can read.
pub(crate) fn create_file(path: &Path) -> io::Result<File> {
    private().truncate(true).open(path).map_err(about(path))
}

pub(crate) fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).mode(0o600);
    options
}

/// Makes a private folder and its parents, so that they outlast a power cut.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_folder(parent)?;
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(about(path))?;
    sync_folder(parent)
}

pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path).and_then(|folder| folder.sync_all()).map_err(about(path))
}
