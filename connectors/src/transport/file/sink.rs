//! Writing files.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use deciban_core::config::About;
use deciban_core::problem::Problems;
use deciban_runtime::{Component, Receipt, Run, Setup, Sink};
use schemars::JsonSchema;
use serde::Deserialize;
use tempfile::TempPath;

use super::append::Appender;
use crate::transport::{failed, wait};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

/// Writes a file.
///
/// A finite run replaces the file, and only once it has succeeded. A run that is live or keeps state
/// appends each record as it is made, and repeats none after a crash. It starts a new file when the old
/// one is rotated, and moves one with another header aside, as from `out.csv` to `out.1.csv`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct FileSinkConfig {
    /// The file, relative to the pipeline file. Missing folders are created. It may be a pipe or a device.
    pub path: String,
}

/// The `file` sink.
pub struct FileSink {
    path: PathBuf,
    output: Option<Output>,
}

enum Output {
    /// A temporary file, which is deleted unless it takes the target's place.
    Replace {
        file: File,
        temporary: TempPath,
        target: PathBuf,
    },
    Append(Appender),
    /// A pipe or a device.
    Device(File),
    /// Something that the process was started with, such as `/dev/stdout`.
    Descriptor(File),
}

impl Component for FileSink {
    const ABOUT: About = About { name: "file", example: "path = \"alerts.jsonl\"" };
    type Config = FileSinkConfig;

    fn build(config: FileSinkConfig, setup: &Setup<'_>) -> Result<Self, Problems> {
        let path = setup.folder.join(&config.path);
        if path.is_dir() || config.path.is_empty() || config.path.ends_with(std::path::is_separator) {
            return Err(Problems::of("path", format!("`{}` is a folder; name a file in it", path.display())));
        }
        Ok(Self { path, output: None })
    }
}

impl Sink for FileSink {
    fn file(&self) -> Option<PathBuf> {
        Some(self.path.clone())
    }

    fn open(&mut self, run: &Run) -> io::Result<()> {
        self.output = Some(open(&self.path, run).map_err(|error| self.named(error))?);
        Ok(())
    }

    fn begin(&mut self, header: &[u8]) -> io::Result<()> {
        let Some(Output::Append(appender)) = &mut self.output else { return self.write(header) };
        appender.begin(header);
        Ok(())
    }

    fn write(&mut self, records: &[u8]) -> io::Result<()> {
        let written = match &mut self.output {
            Some(Output::Append(appender)) => appender.write(records),
            Some(Output::Replace { file, .. } | Output::Device(file) | Output::Descriptor(file)) => {
                file.write_all(records)
            }
            None => Err(io::Error::other("it is not open")),
        };
        written.map_err(|error| self.named(error))
    }

    fn receipt(&mut self) -> io::Result<Option<Receipt>> {
        let Some(Output::Append(appender)) = &self.output else { return Ok(None) };
        let (Receipt { bytes, sync }, path) = (appender.receipt().map_err(|it| self.named(it))?, self.path.clone());
        Ok(Some(Receipt { bytes, sync: Box::new(move || sync().map_err(|error| cannot_write(&path, error))) }))
    }

    fn finish(&mut self) -> io::Result<()> {
        let Some(Output::Replace { temporary, target, .. }) = self.output.take() else { return Ok(()) };
        create_folder_of(&target).and_then(|()| Ok(temporary.persist(&target)?)).map_err(|error| self.named(error))
    }
}

impl FileSink {
    fn named(&self, error: io::Error) -> io::Error {
        let is_fault = error.kind() == ErrorKind::BrokenPipe && !matches!(self.output, Some(Output::Descriptor(_)));
        let error = if is_fault { io::Error::other("its reader has gone") } else { error };
        cannot_write(&self.path, error)
    }
}

fn cannot_write(path: &Path, error: io::Error) -> io::Error {
    let is_full = matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
    let cause = if is_full { ", as its disk is full" } else { "" };
    failed(format_args!("cannot write {}{cause}", path.display()), error)
}

fn open(path: &Path, run: &Run) -> io::Result<Output> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let links: Vec<PathBuf> =
        std::iter::successors(Some(std::path::absolute(path)?), follow).take(MOST_LINKS).collect();
    let target = links.last().map_or(path, PathBuf::as_path);
    let is_descriptor = links.iter().any(|link| link.starts_with("/dev/fd") || link.starts_with("/proc/self/fd"));
    if is_descriptor || path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        let path = path.to_owned();
        // Opening a named pipe waits for its reader.
        let file = wait::unless(&*run.is_stopping, move || OpenOptions::new().append(true).open(path))?;
        let file = file.ok_or_else(|| io::Error::other("the run stopped before anything opened it to read"))?;
        Ok(if is_descriptor { Output::Descriptor(file) } else { Output::Device(file) })
    } else if run.is_live || run.keeps_state {
        Ok(Output::Append(Appender::open(target, run)?))
    } else {
        let (file, temporary) = stand_in_for(target)?;
        Ok(Output::Replace { file, temporary, target: target.into() })
    }
}

pub(super) fn create_folder_of(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)
}

/// A temporary file with the permissions that `target` has, or would get.
fn stand_in_for(target: &Path) -> io::Result<(File, TempPath)> {
    // Opening it shows now, not after the run, whether it may be written.
    let permissions = match OpenOptions::new().write(true).open(target) {
        Ok(file) => Some(file.metadata()?.permissions()),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let mut builder = tempfile::Builder::new();
    builder.prefix(".deciban-").suffix(".tmp");
    if permissions.is_none() {
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    // Missing folders are made only on success, so that a failure leaves none behind.
    let folder = target.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
    let (file, temporary) = builder.tempfile_in(folder)?.into_parts();
    if let Some(permissions) = permissions {
        file.set_permissions(permissions)?;
    }
    Ok((file, temporary))
}
