//! Reading files.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use deciban_core::config::{About, Names};
use deciban_core::problem::Problems;
use deciban_runtime::{Component, Run, Setup, Source, Supply};
use schemars::JsonSchema;
use serde::Deserialize;

use super::failed;
use super::text::TextEncoding;

/// Reads files or named pipes, one after another.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct FileSourceConfig {
    /// A file, a glob such as `"logs/*.csv"`, or a list of these, relative to the pipeline file. A glob
    /// is read in name order, and leaves out hidden files unless its last part starts with a dot.
    pub path: Names,
    /// The encoding of files without a byte order mark, such as `"latin1"`. Default: `"utf-8"`.
    pub encoding: Option<String>,
}

/// The `file` source.
#[derive(Debug)]
pub struct FileSource {
    files: Vec<PathBuf>,
    /// Each file as the pipeline spells it, which does not depend on the working directory.
    names: Vec<String>,
    encoding: TextEncoding,
}

impl Component for FileSource {
    const ABOUT: About = About { name: "file", example: "path = \"readings.csv\"" };
    type Config = FileSourceConfig;

    fn build(config: FileSourceConfig, setup: &Setup<'_>) -> Result<Self, Problems> {
        let mut problems = Problems::default();
        problems.require(!config.path.0.is_empty(), "path", "expected at least one file");
        let mut found = Vec::new();
        for path in &config.path.0 {
            match find_files(setup.folder, path) {
                Ok(files) => found.extend(files),
                Err(message) => problems.add("path", message),
            }
        }
        let Some(encoding) = problems.note(&[], TextEncoding::new(config.encoding.as_deref())) else {
            return Err(problems);
        };
        problems.check()?;
        let (files, names) = found.into_iter().unzip();
        Ok(Self { files, names, encoding })
    }
}

impl Source for FileSource {
    fn is_live(&self) -> bool {
        false
    }

    fn files(&self) -> &[PathBuf] {
        &self.files
    }

    fn open(self: Box<Self>, _: &Run) -> io::Result<Supply> {
        let Self { files, names, encoding } = *self;
        Ok(Supply::Finite(Box::new(files.into_iter().zip(names).map(move |(path, name)| {
            let file = File::open(&path).map_err(|error| failed(format_args!("cannot open {name}"), error))?;
            encoding.input(name, file)
        }))))
    }
}

/// The files that `path` means, each with its name.
fn find_files(folder: &Path, path: &str) -> Result<Vec<(PathBuf, String)>, String> {
    let literal = folder.join(path);
    let shown = literal.display();
    match literal.metadata() {
        Ok(metadata) if metadata.is_dir() => {
            let glob = Path::new(path).join("*.csv");
            Err(format!("`{shown}` is a folder; name its files with a glob such as `{}`", glob.display()))
        }
        Ok(_) => Ok(vec![(literal, path.into())]),
        Err(_) if path.contains(['*', '?', '[']) => expand(folder, path),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(format!("there is no file `{shown}`")),
        Err(error) => Err(format!("cannot read `{shown}`: {error}")),
    }
}

fn expand(folder: &Path, pattern: &str) -> Result<Vec<(PathBuf, String)>, String> {
    // A glob's matches lose a leading `./`, so the folder must too.
    let folder = folder.strip_prefix(".").unwrap_or(folder);
    let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    let matches = glob::glob(&whole.to_string_lossy())
        .map_err(|error| format!("`{pattern}` is neither a file nor a glob: {}", error.msg))?;
    let mut files: Vec<PathBuf> = matches.collect::<Result<_, _>>().map_err(|error| error.to_string())?;
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    files.retain(|file| !file.is_dir() && (!is_hidden(file) || is_hidden(Path::new(pattern))));
    files.sort();
    if files.is_empty() {
        return Err(format!("no file matches `{}`", folder.join(pattern).display()));
    }
    let base = if Path::new(pattern).is_absolute() { Path::new("") } else { folder };
    let name = |file: &Path| file.strip_prefix(base).unwrap_or(file).display().to_string();
    Ok(files.iter().map(|file| (file.clone(), name(file))).collect())
}
