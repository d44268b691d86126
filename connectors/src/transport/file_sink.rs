//! Writing files.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use deciban_core::config::About;
use deciban_core::problem::{Problems, quote};
use deciban_runtime::{Component, Run, Setup, Sink};
use schemars::JsonSchema;
use serde::Deserialize;
use tempfile::TempPath;

use super::{failed, wait};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

/// Writes a file.
///
/// A finite run replaces the file, and only once it has succeeded. A live run appends each record as it
/// is made, and stops if the file has another header.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct FileSinkConfig {
    /// The file, relative to the pipeline file. Missing folders are created. It may be a pipe or a device.
    pub path: String,
}

/// The `file` sink.
#[derive(Debug)]
pub struct FileSink {
    path: PathBuf,
    output: Option<(File, Mode)>,
    /// The header, while it waits for a record to go with.
    header: Option<Vec<u8>>,
}

#[derive(Debug)]
enum Mode {
    /// Into a temporary file, which is deleted unless it takes the target's place.
    Replace { temporary: TempPath, target: PathBuf },
    /// After what the file holds.
    Append,
    /// Into a pipe or a device.
    Device,
    /// Into something that the process was started with, such as `/dev/stdout`.
    Descriptor,
}

impl Component for FileSink {
    const ABOUT: About = About { name: "file", example: "path = \"alerts.jsonl\"" };
    type Config = FileSinkConfig;

    fn build(config: FileSinkConfig, setup: &Setup<'_>) -> Result<Self, Problems> {
        let path = setup.folder.join(&config.path);
        if path.is_dir() || config.path.is_empty() || config.path.ends_with(std::path::is_separator) {
            return Err(Problems::of("path", format!("`{}` is a folder; name a file in it", path.display())));
        }
        Ok(Self { path, output: None, header: None })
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
        if !matches!(self.output, Some((_, Mode::Append))) {
            return self.write(header);
        }
        // A run without records cannot know the events' columns, and must not fix them for later runs.
        self.header = Some(header.to_vec());
        Ok(())
    }

    fn write(&mut self, records: &[u8]) -> io::Result<()> {
        let Some((file, _)) = &mut self.output else { return Err(self.named(io::Error::other("it is not open"))) };
        let header = self.header.take_if(|_| !records.is_empty());
        let resumed = header.map_or(Ok(()), |header| resume(file, &header));
        resumed.and_then(|()| file.write_all(records)).map_err(|error| self.named(error))
    }

    fn finish(&mut self) -> io::Result<()> {
        let Some((_, Mode::Replace { temporary, target })) = self.output.take() else { return Ok(()) };
        create_folder_of(&target).and_then(|()| Ok(temporary.persist(&target)?)).map_err(|error| self.named(error))
    }
}

impl FileSink {
    fn named(&self, error: io::Error) -> io::Error {
        let is_fault = error.kind() == ErrorKind::BrokenPipe && !matches!(self.output, Some((_, Mode::Descriptor)));
        let error = if is_fault { io::Error::other("its reader has gone") } else { error };
        failed(format_args!("cannot write {}", self.path.display()), error)
    }
}

fn open(path: &Path, run: &Run) -> io::Result<(File, Mode)> {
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
        Ok((file, if is_descriptor { Mode::Descriptor } else { Mode::Device }))
    } else if run.is_live {
        create_folder_of(target)?;
        Ok((OpenOptions::new().read(true).append(true).create(true).open(target)?, Mode::Append))
    } else {
        let (file, temporary) = stand_in_for(target)?;
        Ok((file, Mode::Replace { temporary, target: target.into() }))
    }
}

fn create_folder_of(file: &Path) -> io::Result<()> {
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
    #[cfg(unix)]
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

/// Readies `file` for more records: it starts with `header`, and ends with a whole line.
fn resume(file: &mut File, header: &[u8]) -> io::Result<()> {
    let mut start = Vec::new();
    Read::take(&*file, header.len() as u64).read_to_end(&mut start)?;
    let Some(missing) = header.strip_prefix(start.as_slice()) else {
        return Err(io::Error::other(format!(
            "it does not start with this run's header, {}; move it away, change `path`, or match its columns with `select`",
            quote(String::from_utf8_lossy(header).trim_end())
        )));
    };
    file.write_all(missing)?;
    let mut last = [b'\n'];
    if file.metadata()?.len() > 0 {
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    if last == [b'\n'] { Ok(()) } else { file.write_all(b"\n") }
}
