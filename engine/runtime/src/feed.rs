//! How a live source hands over what arrives.

use std::io::{self, Read};
use std::sync::Arc;

use crate::{Bookmark, Ending, Resume};

/// A live source's way into the engine. It outlasts a reload that leaves the source's settings alone.
pub type Feed = Arc<dyn Inlet>;

/// Called, on any thread, once input is safe. It is dropped uncalled if that never happens.
pub type Durable = Box<dyn FnOnce() + Send>;

/// Opens streams into the engine.
pub trait Inlet: Send + Sync {
    /// A stream, such as one connection. `name` is what `_file` and rejections call it.
    fn stream(self: Arc<Self>, name: &str, resume: Option<Resume>) -> Box<dyn Stream>;

    /// Calls `durable` once every whole record pushed so far, on any stream, would outlast a power
    /// cut. In a run without state, that is once the engine has taken them in.
    fn when_durable(&self, durable: Durable);

    /// Drops the bookmark of a stream that is gone for good.
    fn forget(&self, id: &str);

    /// Whether a push would now have to wait long, so that a sender is better told to come back later.
    fn is_congested(&self) -> bool;
}

/// One stream of bytes, with its own header and its own unfinished record.
pub trait Stream: Send {
    /// Reads once from `reader` and takes what came, cut anywhere; gives the number of bytes. It waits
    /// while the engine is full, and on an idle engine does the work on this thread.
    ///
    /// `InvalidData` says why nothing more of this stream can be read; the user has been told.
    fn read_from(&mut self, reader: &mut dyn Read, most: usize) -> io::Result<usize>;

    /// As [`Stream::read_from`], for all of `bytes`.
    fn push(&mut self, mut bytes: &[u8]) -> Result<(), String> {
        while !bytes.is_empty() {
            let most = bytes.len();
            self.read_from(&mut bytes, most).map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    /// The place after the last whole record.
    fn bookmark(&self) -> &Bookmark;

    /// Ends the stream. With [`Ending::Paused`], an unfinished record is left for whoever resumes it.
    /// An error says why the rest could not be read; the user has been told.
    fn close(self: Box<Self>, ending: Ending) -> Result<Bookmark, String>;
}
