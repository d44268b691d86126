//! Appending to a file, without repeating what a replay writes again.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use deciban_runtime::{Fingerprint, Receipt, Run};
use serde::{Deserialize, Serialize};

use super::content::{SAMPLE_BYTES, bytes_at};
use super::mark::{from_bytes, to_bytes};
use super::sink::create_folder_of;

/// What a receipt holds. The file is known by its content, so that a copy counts as the same.
#[derive(Default, Deserialize, Serialize)]
struct Written {
    inode: u64,
    length: u64,
    ends: [Fingerprint; 2],
}

pub(super) struct Appender {
    path: PathBuf,
    run: Run,
    file: Arc<File>,
    inode: u64,
    /// The folders that may have gained an entry when the file was made.
    new_entries: Vec<PathBuf>,
    /// Where the next record belongs. The bytes from here to `length` are expected to be written again.
    position: u64,
    length: u64,
    header: Vec<u8>,
    /// Whether the file is known to have the header, and a line end before `position`.
    is_ready: bool,
}

impl Appender {
    /// Opens `path`, and takes up where the run's receipt says.
    pub fn open(path: &Path, run: &Run) -> io::Result<Self> {
        let mut appender = Self::at_end(path, run)?;
        let Some(written) = run.receipt.as_deref().and_then(from_bytes::<Written>) else { return Ok(appender) };
        if written.length <= appender.length && appender.ends(written.length)? == written.ends {
            appender.position = written.length;
            return Ok(appender);
        }
        if written.inode != appender.inode {
            // A file begun since the checkpoint holds nothing but what came after it.
            appender.position = 0;
        }
        appender.warn("was rotated, replaced or cut short since the last checkpoint");
        Ok(appender)
    }

    fn at_end(path: &Path, run: &Run) -> io::Result<Self> {
        // An earlier process may have made the file, and been killed before it synced the folder.
        let missing = path.ancestors().take_while(|entry| *entry == path || !entry.exists());
        let new_entries = missing.filter_map(Path::parent).map(|folder| folder.join(".")).collect();
        create_folder_of(path)?;
        let file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
        let (inode, length) = file.metadata().map(|metadata| (metadata.ino(), metadata.len()))?;
        let (path, run, file, header) = (path.into(), run.clone(), Arc::new(file), Vec::new());
        Ok(Self { path, run, file, inode, new_entries, position: length, length, header, is_ready: false })
    }

    /// Keeps `header` for the first record. A run without records must not fix the columns for later runs.
    pub fn begin(&mut self, header: &[u8]) {
        (self.header, self.is_ready) = (header.into(), false);
    }

    pub fn write(&mut self, records: &[u8]) -> io::Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        if self.is_rotated() {
            self.reopen()?;
        }
        if !self.is_ready {
            self.make_ready()?;
        }
        self.put(records)
    }

    pub fn receipt(&self) -> io::Result<Receipt> {
        let length = if self.position < self.length { self.position } else { self.file.metadata()?.len() };
        let written = match self.is_rotated() {
            true => Written::default(),
            false => Written { inode: self.inode, length, ends: self.ends(length)? },
        };
        Ok(Receipt { bytes: to_bytes(&written), sync: Box::new(self.sync()) })
    }

    fn sync(&self) -> impl FnOnce() -> io::Result<()> + Send + use<> {
        let (file, folders) = (self.file.clone(), self.new_entries.clone());
        move || {
            file.sync_data()?;
            // A folder that has gone since has no entry left to keep.
            folders.iter().filter_map(|folder| File::open(folder).ok()).try_for_each(|folder| folder.sync_all())
        }
    }

    /// Recognises the first `length` bytes.
    fn ends(&self, length: u64) -> io::Result<[Fingerprint; 2]> {
        let count = length.min(SAMPLE_BYTES as u64);
        let sample = |from| bytes_at(&self.file, from, count as usize).map(|bytes| Fingerprint::of(&bytes));
        Ok([sample(0)?, sample(length - count)?])
    }

    /// It costs one system call for each batch of records. Asking less often would lose those written
    /// to a deleted file, and leave a truncated one without its header.
    fn is_rotated(&self) -> bool {
        match self.path.metadata() {
            Ok(metadata) => metadata.ino() != self.inode || metadata.len() < self.length,
            Err(error) => error.kind() == ErrorKind::NotFound,
        }
    }

    fn reopen(&mut self) -> io::Result<()> {
        if self.run.keeps_state {
            // The next checkpoint will sync only the new file.
            self.sync()()?;
        }
        let reopened = Self::at_end(&self.path, &self.run)?;
        *self = Self { header: std::mem::take(&mut self.header), ..reopened };
        Ok(())
    }

    fn make_ready(&mut self) -> io::Result<()> {
        if !self.header.starts_with(&bytes_at(&self.file, 0, self.header.len())?) {
            let (path, aside) = (self.path.display(), numbered(&self.path));
            fs::rename(&self.path, &aside)?;
            (self.run.notice)(&format!("{path} had another header, so it is now {}", aside.display()));
            self.reopen()?;
        }
        self.is_ready = true;
        match self.header.get(self.position as usize..).filter(|missing| !missing.is_empty()) {
            Some(missing) => self.put(&Vec::from(missing)),
            None if self.starts_line(self.position)? => Ok(()),
            None => self.put(b"\n"),
        }
    }

    fn starts_line(&self, position: u64) -> io::Result<bool> {
        Ok(position == 0 || bytes_at(&self.file, position - 1, 1)? == b"\n")
    }

    /// Appends as much of `records` as the file does not hold already.
    fn put(&mut self, mut records: &[u8]) -> io::Result<()> {
        if self.position < self.length {
            let held = bytes_at(&self.file, self.position, records.len())?;
            let same = held.iter().zip(records).take_while(|(held, new)| held == new).count();
            if same == held.len() {
                self.position += same as u64;
                records = &records[same..];
            } else {
                self.warn("does not hold what was written since the last checkpoint");
                self.position = self.length;
                if !self.starts_line(self.length)? {
                    self.put(b"\n")?;
                }
                records = &records[self.whole_records(&records[..same])..];
            }
        }
        self.file.write_all(records)?;
        self.position += records.len() as u64;
        self.length = self.length.max(self.position);
        Ok(())
    }

    /// The length of the whole records in `bytes`. Under a header, a line end within quotes ends none.
    fn whole_records(&self, bytes: &[u8]) -> usize {
        let mut is_quoted = false;
        let ends = memchr::memchr2_iter(b'"', b'\n', bytes).filter(|&at| {
            is_quoted ^= bytes[at] == b'"' && !self.header.is_empty();
            bytes[at] == b'\n' && !is_quoted
        });
        ends.fold(0, |_, at| at + 1)
    }

    fn warn(&self, what: &str) {
        let path = self.path.display();
        (self.run.notice)(&format!("warning: {path} {what}; records are appended, and some may be repeats"));
    }
}

/// The first free name such as `out.1.csv`.
fn numbered(path: &Path) -> PathBuf {
    let extension = path.extension().map(|it| format!(".{}", it.display())).unwrap_or_default();
    let mut names = (1u64..).map(|number| path.with_extension(format!("{number}{extension}")));
    names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default()
}
