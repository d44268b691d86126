//! Finding files by name: globs, and the names that rotation gives.

use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::content::Stamp;

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// A source's paths and globs. A file's *name* is its path as the pipeline spells it, which depends
/// neither on the working directory nor on where the pipeline's folder is.
#[derive(Clone, Debug)]
pub(super) struct Paths {
    pub folder: PathBuf,
    pub patterns: Vec<String>,
}

/// A regular file, as it was at one moment.
#[derive(Clone, Debug)]
pub(super) struct Found {
    pub name: String,
    pub path: PathBuf,
    pub stamp: Stamp,
    pub device: u64,
    /// Whether the source's paths name it. If not, it is only beside a file that they do.
    pub is_named: bool,
}

impl Found {
    /// Tells it from every other file that exists now.
    pub fn identity(&self) -> (u64, u64) {
        (self.device, self.stamp.inode)
    }
}

impl Paths {
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        Some(self.folder.join(name)).filter(|path| !path.as_os_str().is_empty()).unwrap_or_else(|| ".".into())
    }

    /// The names of the files that `pattern` means, of which there may be none, and what could not be read.
    pub fn expand(&self, pattern: &str) -> Result<Vec<Result<String, String>>, String> {
        let literal = self.path(pattern);
        let shown = literal.display();
        match literal.metadata() {
            Ok(metadata) if metadata.is_dir() => {
                let glob = Path::new(pattern).join("*.csv");
                Err(format!("`{shown}` is a folder; name its files with a glob such as `{}`", glob.display()))
            }
            Ok(_) => Ok(vec![Ok(pattern.into())]),
            Err(_) if pattern.contains(WILDCARDS) => self.glob(pattern),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Ok(vec![Err(format!("cannot read `{shown}`: {error}"))]),
        }
    }

    /// Says that `pattern` means no file.
    pub fn absence(&self, pattern: &str) -> String {
        let words = if pattern.contains(WILDCARDS) { "no file matches" } else { "there is no file" };
        format!("{words} `{}`", self.path(pattern).display())
    }

    fn glob(&self, pattern: &str) -> Result<Vec<Result<String, String>>, String> {
        // A glob's matches lose a leading `./`, so the folder must too.
        let folder = self.folder.strip_prefix(".").unwrap_or(&self.folder);
        let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
        let matches = glob::glob(&whole.to_string_lossy())
            .map_err(|error| format!("`{pattern}` is neither a file nor a glob: {}", error.msg))?;
        let mut files: Vec<_> = matches.map(|file| file.map_err(|error| error.to_string())).collect();
        let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let shows_hidden = is_hidden(Path::new(pattern));
        files.retain(|file| !file.as_ref().is_ok_and(|file| file.is_dir() || is_hidden(file) && !shows_hidden));
        files.sort();
        let base = if Path::new(pattern).is_absolute() { Path::new("") } else { folder };
        let name = |file: PathBuf| file.strip_prefix(base).unwrap_or(&file).display().to_string();
        Ok(files.into_iter().map(|file| file.map(name)).collect())
    }

    /// The folders in which the patterns begin.
    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        let is_literal = |folder: &&Path| !folder.to_string_lossy().contains(WILDCARDS);
        self.patterns.iter().filter_map(move |pattern| Path::new(pattern).ancestors().skip(1).find(is_literal))
    }

    /// The file `name`, if it is a regular one.
    pub fn find(&self, name: String, is_named: bool) -> io::Result<Option<Found>> {
        let path = self.path(&name);
        let metadata = path.metadata()?;
        Ok(metadata.is_file().then(|| Found {
            name,
            path,
            stamp: Stamp::of(&metadata),
            device: metadata.dev(),
            is_named,
        }))
    }

    /// The regular files in the folder of this name.
    pub fn files_in(&self, folder: &Path) -> impl Iterator<Item = Found> {
        let entries = self.path(folder).read_dir().into_iter().flatten().flatten();
        entries.filter_map(move |entry| self.find(folder.join(entry.file_name()).to_str()?.into(), false).ok()?)
    }
}

pub(super) fn folder_of(name: &str) -> &Path {
    Path::new(name).parent().unwrap_or(Path::new(""))
}

/// `name` without the ending that compression adds.
pub(super) fn uncompressed(name: &str) -> &str {
    [".gz", ".zst", ".zstd"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}

/// `name` before and from a closing number or date, such as `.1` or `-2030-01-31`.
fn split_number(name: &str) -> Option<(&str, &str)> {
    let run = name.trim_end_matches(|it: char| it.is_ascii_digit() || ".-_:T".contains(it)).len();
    let parts = name.split_at(run + name[run..].find(['.', '-', '_'])?);
    name.ends_with(|it: char| it.is_ascii_digit()).then_some(parts)
}

/// `app.log`, for such names as `app.log.1` and `app.log-20300131.gz`.
pub(super) fn before_suffix(name: &str) -> Option<&str> {
    split_number(uncompressed(name)).map(|(origin, _)| origin)
}

/// `app.log`, for such names as `app.1.log` and `app-2030-01-31.log.gz`.
pub(super) fn before_infix(name: &str) -> Option<String> {
    let (stem, extension) = uncompressed(name).rsplit_once('.')?;
    split_number(stem).map(|(origin, _)| format!("{origin}.{extension}"))
}

/// The names that a file may have had before it was rotated to `name`.
pub(super) fn origins(name: &str) -> impl Iterator<Item = String> + use<> {
    let unpacked = Some(uncompressed(name)).filter(|unpacked| *unpacked != name);
    [unpacked.map(String::from), before_suffix(name).map(String::from), before_infix(name)].into_iter().flatten()
}

/// The number in a name such as `app.log.2`, which is higher for older files.
pub(super) fn generation(name: &str) -> Option<u16> {
    split_number(uncompressed(name))?.1.strip_prefix('.')?.parse().ok()
}
