//! The rejected records that a state folder keeps, so that none is lost for want of a sink.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use deciban_core::frame::Rejection;
use deciban_core::plan::Node;
use serde_json::json;

use super::{Folder, about, private};

/// Past this size the file becomes the older of two, and the one before is dropped.
const FILE_BYTES: u64 = 8 << 20;

pub(crate) struct RejectedLog {
    path: PathBuf,
    file: File,
    /// The file's inode and length.
    pub receipt: (u64, u64),
}

impl RejectedLog {
    /// Opens the file. What follows the receipt `replay_from` is dropped, as replay writes it again.
    pub fn open(folder: &Folder, replay_from: Option<(u64, u64)>) -> io::Result<Self> {
        Self::at(folder.0.join("rejected.jsonl"), replay_from)
    }

    fn at(path: PathBuf, replay_from: Option<(u64, u64)>) -> io::Result<Self> {
        let file = private().append(true).open(&path).map_err(about(&path))?;
        let metadata = file.metadata()?;
        let mut receipt = (metadata.ino(), metadata.len());
        if let Some(earlier) = replay_from.filter(|(inode, length)| *inode == receipt.0 && *length < receipt.1) {
            file.set_len(earlier.1).map_err(about(&path))?;
            receipt = earlier;
        }
        Ok(Self { path, file, receipt })
    }

    pub fn append(&mut self, nodes: &[Node], rejections: &[Rejection]) -> io::Result<()> {
        let mut lines = Vec::new();
        for Rejection { node, place, reason, text, .. } in rejections {
            let (file, line) = place.as_ref().map(|(file, line)| (&**file, line)).unzip();
            serde_json::to_writer(
                &mut lines,
                &json!({ "node": nodes[*node].name, "file": file, "line": line, "reason": reason, "text": text }),
            )?;
            lines.push(b'\n');
            if self.receipt.1 + lines.len() as u64 >= FILE_BYTES {
                self.write(&std::mem::take(&mut lines))?;
                fs::rename(&self.path, self.path.with_extension("older.jsonl")).map_err(about(&self.path))?;
                *self = Self::at(self.path.clone(), None)?;
            }
        }
        self.write(&lines)
    }

    fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        self.receipt.1 += lines.len() as u64;
        self.file.write_all(lines).map_err(about(&self.path))
    }
}
